"""What `record` says on standard error once its program has ended."""

from runtally.drivers.gateway import Recorded
from runtally.projections.costs import Economics
from runtally.projections.money import cost_words
from runtally.projections.wording import counted
from runtally.tools.paths import next_command

_NONE_CAME = (
    "no model call came through, so the cost is unknown. If the program made any, it did not read "
    "its base URL from the environment: it may set one in its code or settings, call a cloud such "
    "as Bedrock, run in a container, or start Codex itself. Point it at $RUNTALLY_GATEWAY_URL, "
    "followed by /anthropic, /openai/v1 or the like."
)


def recorded_lines(done: Recorded, totals: Economics) -> list[str]:
    counts = totals.dispatches
    if not (counts["total"] or done.refused):
        return [_NONE_CAME]
    cost = f"{counted(counts['total'], 'call')}, cost {cost_words(totals.cost)}"
    if "subscription" in totals.billing.modes:
        cost += " at list prices, which a subscription does not pay"
    lines = [f"{cost}. See `{next_command('economics', done.run_id)}`."]
    if unknown := counts["unmeasured"] + counts["streamed"]:
        hint = any(each.reason == "the answer held no usage" for each in totals.unmeasured)
        advice = " For an OpenAI stream, pass --ask-usage." if hint else ""
        lines.append(f"{counted(unknown, 'call')} gave no final usage.{advice}")
    if totals.unpriced:
        models = ", ".join(dict.fromkeys(each.model for each in totals.unpriced))
        lines.append(f"there is no price for {models}. Give one with --rates.")
    if counts["rejected"]:
        lines.append(f"{counted(counts['rejected'], 'call')} failed at no cost.")
    if done.refused:
        lines.append(f"--max-usd refused {counted(done.refused, 'call')}. {done.last_refusal}")
    return lines
