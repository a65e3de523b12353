"""How an agent will pay for its calls, and whether runtally can see each of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from runtally.drivers.agents import AgentProgram
from runtally.drivers.models import Endpoint
from runtally.drivers.system import is_loopback, observe, require_found
from runtally.journal.events import Billing, RequirementsChecked
from runtally.projections import billing


@dataclass(frozen=True)
class AgentBilling:
    """`mode` is None if it cannot pay as asked. `environ` is the one in which it pays that way."""

    mode: Billing | None
    environ: Mapping[str, str] = field(repr=False)
    through_gateway: bool
    sign_in: RequirementsChecked


def agent_billing(
    program: AgentProgram, endpoint: Endpoint, environ: Mapping[str, str]
) -> AgentBilling:
    provider, asked = endpoint.provider, observe(billing.SETTING, environ).word
    mode, environ = _signed_in(program, endpoint, environ, asked)
    mode = mode if asked in (None, mode) else None
    # A cloud signs each request, so a gateway cannot stand in between.
    at_a_cloud = any(observe(name, environ).state == "on" for name in provider.cloud_switches)
    direct = at_a_cloud or (mode == "subscription" and not program.plan_uses_api)
    why = f"{program.title} must be signed in: run `{program.login}`"
    if asked:
        why += f". {billing.SETTING} asks for {asked} billing"
    else:
        why += f", or set {provider.key_variable}"
    return AgentBilling(mode, environ, not direct, require_found("sign-in", bool(mode), why))


def _signed_in(
    program: AgentProgram, endpoint: Endpoint, whole: Mapping[str, str], asked: str | None
) -> tuple[Billing | None, Mapping[str, str]]:
    """A subscription comes first, so the program is asked without its keys first."""
    keyless = {name: value for name, value in whole.items() if name not in program.keys}
    # A key that was set for someone else's server is used there, and not the user's sign-in.
    ours = endpoint.at_own_host or is_loopback(endpoint.base_url)
    if asked == "subscription" or (not asked and (ours or keyless == whole)):
        mode = program.sign_in(keyless)
        if mode == "subscription" or asked or keyless == whole:
            return mode, keyless
    mode = program.sign_in(whole)
    # Asked for a cloud, a key is for the gateway at its base URL.
    return "cloud" if mode == "api-key" and asked == "cloud" else mode, whole
