"""A wallet for the terminal: its statement, and that statement beside the journal."""

from collections.abc import Iterator
from datetime import UTC

from rich.console import Group, RenderableType

from runtally.drivers.host_server import GameToken
from runtally.projections.money import cents_text
from runtally.projections.wallet import Amounts, WalletReconciliation, WalletRow, WalletStatement
from runtally.projections.wording import counted, short_key
from runtally.tools.views.terminal import Cell, facts, table, text

_MEANINGS = {
    "differs": "The two sides state different amounts.",
    "behind": "Only one side has the refund. Run `runtally hosted status` with --host, "
    "then fetch the statement again.",
    "payment_unknown": "The journal does not know the outcome. Run `runtally hosted resolve`.",
    "only_host": "This journal did not pay it. Another client's may have.",
    "only_journal": "The journal has a charge that the statement lacks.",
}


def wallet_view(wallet: WalletStatement) -> RenderableType:
    totals: list[tuple[Cell, Cell]] = [
        ("Balance", text(cents_text(wallet.balance_cents), "bold")),
        ("Funded", cents_text(wallet.funded_cents)),
        ("Held", cents_text(wallet.held_cents)),
        ("Charged", cents_text(wallet.charged_cents)),
        ("Refunded", cents_text(wallet.refunded_cents)),
    ]
    rows = []
    for charge in wallet.charges:
        at = f"{charge.at.astimezone(UTC):%Y-%m-%d %H:%M}"
        refunded = cents_text(charge.refunded_cents) if charge.settled else "unsettled"
        rows.append((at, charge.admission_id, cents_text(charge.charged_cents), refunded))
    parts = [text(f"Wallet of {wallet.game}", "bold"), facts(totals)]
    if wallet.charges:
        parts += [text(""), table(("=UTC", "admission", ">charged", ">refunded"), rows)]
    return Group(*parts)


def tokens_view(game: str, tokens: list[GameToken]) -> RenderableType:
    if not tokens:
        return text(f"{game} has no token. Make one with --new.")
    rows = [
        (
            each.id,
            *(f"{at:%Y-%m-%d %H:%M}" if at else "" for at in (each.issued_at, each.revoked_at)),
        )
        for each in tokens
    ]
    return table(("=id", "=issued (UTC)", "=revoked"), rows)


def wallet_reconciliation_view(view: WalletReconciliation) -> RenderableType:
    amounts = (">journal\ncharged", ">host\ncharged", ">journal\nrefunded", ">host\nrefunded")
    total = ("total", cents_text(view.quoted_cents), *_beside(view.journal, view.host, "-"), "")
    title = f"Wallet of {view.game}, as of {view.as_of.astimezone(UTC):%Y-%m-%d %H:%M:%S %Z}"
    rows = table(("key", ">quoted", *amounts, "verdict"), [*map(_row, view.admissions), total])
    return Group(text(title, "bold"), rows, text(""), facts(_verdicts(view)))


def _row(row: WalletRow) -> tuple[Cell, ...]:
    amounts = _beside(row.journal, row.host, "unknown" if row.verdict == "payment_unknown" else "-")
    verdict = text(row.verdict.replace("_", " "), "good" if row.verdict == "agrees" else "bad")
    return short_key(row.key), cents_text(row.quoted_cents), *amounts, verdict


def _beside(ours: Amounts | None, theirs: Amounts | None, absent: str) -> tuple[str, ...]:
    return (
        cents_text(ours.charged_cents) if ours else absent,
        cents_text(theirs.charged_cents) if theirs else "-",
        cents_text(ours.refunded_cents) if ours else absent,
        cents_text(theirs.refunded_cents) if theirs else "-",
    )


def _verdicts(view: WalletReconciliation) -> Iterator[tuple[Cell, Cell]]:
    nets = f"host {cents_text(view.host.net_cents)}, journal {cents_text(view.journal.net_cents)}"
    if view.agrees:
        net = cents_text(view.host.net_cents)
        yield "Result", text(f"They agree to the cent: {net} net.", "good")
    else:
        yield "Gap", text(f"{cents_text(view.gap_cents)} net: {nets}", "bad")
    for verdict in dict.fromkeys(row.verdict for row in view.admissions):
        if verdict in _MEANINGS:
            yield verdict.replace("_", " ").capitalize(), _MEANINGS[verdict]
    if not view.statement_adds_up:
        yield "Statement", text("Its own totals do not add up.", "bad")
    if not view.complete:
        yield "Journal", text("It cannot be read in full; see `runtally verify`.", "bad")
    if view.held_cents:
        yield "Held", f"{cents_text(view.held_cents)} for builds, which is not a charge"
    if view.later:
        yield "Left out", f"{counted(view.later, 'payment')} made after the statement"
