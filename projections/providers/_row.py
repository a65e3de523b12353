"""What a provider's row can say."""

from datetime import date
from decimal import Decimal
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from msgspec import Struct

from runtally.journal.events import Billing

Api = Literal["messages", "chat_completions", "responses", "generate_content", "converse", "cohere"]


class Premium(NamedTuple):
    """Tokens cost `factor` times the list price where both patterns match."""

    regions: str
    models: str
    factor: Decimal


class Terms(Struct, frozen=True, kw_only=True):
    """A vendor's billing rules that the price catalogue does not hold."""

    # The field of each response's usage that states the charge which will be on the bill.
    charge_field: str | None = None
    # It passes calls on to other hosts, whose prices for an open model differ.
    routes: bool = False
    half_price_tiers: tuple[str, ...] = ()
    premiums: tuple[Premium, ...] = ()
    by_time_of_day: bool = False
    weekends_off_peak_from: date = date.max
    # Units that cost what input does, unless the catalogue gives them a price.
    priced_as_input: tuple[str, ...] = ("cache_write",)
    priced_as_cache_read: tuple[str, ...] = ()
    # A price as a multiple of the input price, for models that charge for cache writes.
    cache_write_12h: Decimal | None = None
    # Patterns for models that cost more than is listed, each with the reason.
    dearer_models: tuple[tuple[str, str], ...] = ()
    # Patterns for models that its cloud still bills as on that day, whatever its own API does.
    cloud_keeps_prices: tuple[tuple[str, date], ...] = ()
    # Its responses leave out the part of a model's name that sets the price.
    bills_model_asked_for: bool = False
    # Categories of a refusal before any output. Any other may or may not be billed.
    unbilled_refusals: tuple[str | None, ...] = ()
    billed_refusals: tuple[str, ...] = ()


class Provider(Struct, frozen=True, kw_only=True):
    # The engine that its dispatches carry, and other names for it.
    name: str
    aliases: tuple[str, ...] = ()
    # Who bills for it, by the id that genai-prices and statements use.
    vendor: str
    terms: Terms = Terms()
    # What it speaks. Play uses the first.
    apis: tuple[Api, ...] = ()
    # Patterns for a host, or a host and the start of a path. A group named `region` gives that.
    hosts: tuple[str, ...] = ()
    # A pattern for the start of its models' names, for logs that do not name the provider.
    models: str | None = None
    # Whoever else serves its models has to buy them from it.
    closed_models: bool = False
    # Where play sends requests. A provider with none needs --base-url.
    base_url: str | None = None
    tiers: tuple[str, ...] = ()
    key_variable: str | None = None
    url_variable: str | None = None
    # The base URL behind its gateway route, where that is not `base_url`.
    gateway_url: str | None = None
    # Variables by which other clients are pointed, each with the path that its value ends in.
    other_url_variables: tuple[tuple[str, str], ...] = ()
    # Its Chat Completions streams give their usage without being asked.
    streams_usage: bool = False
    # The billing modes that it can be in. The first is the default.
    billing_modes: tuple[Billing, ...] = ("api-key", "cloud")
    # A command-line agent, and the variables that send its calls to a cloud.
    is_agent: bool = False
    cloud_switches: tuple[str, ...] = ()
    cloud_options: tuple[str, ...] = ()

    @property
    def is_cloud(self) -> bool:
        return self.billing_modes == ("cloud",)

    @property
    def route_url(self) -> str | None:
        """None where each customer has an address of their own."""
        return self.gateway_url or self.base_url

    @property
    def url_variables(self) -> dict[str, str]:
        """Every variable that points a client, and the path that its value ends in."""
        own = {self.url_variable: urlsplit(self.base_url or "").path} if self.url_variable else {}
        return own | dict(self.other_url_variables)
