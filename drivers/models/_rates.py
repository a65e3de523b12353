"""One endpoint's rates: what a call is projected to cost, and which rates a run must journal."""

from datetime import UTC, datetime
from decimal import Decimal

from runtally.drivers.models._conversation import Prompt
from runtally.drivers.models._endpoint import Endpoint
from runtally.journal.events import DispatchEnded, Rate, RateRecorded, Usage
from runtally.projections.costs import Pricer, RateKey, Rates, charges, key_for


class EndpointRates:
    def __init__(self, endpoint: Endpoint, rates: Rates) -> None:
        self._endpoint, self._rates, self._pricer = endpoint, rates, Pricer(rates)
        self._recorded: list[Rate] = []

    def projection(self, prompt: Prompt) -> Decimal | None:
        return self.usd(prompt.input_tokens, prompt.max_tokens)

    def usd(self, input_tokens: int, output_tokens: int) -> Decimal | None:
        usage = Usage(input=input_tokens, cache_read=0, cache_write=0, output=output_tokens)
        prices = self._pricer.price_at(self._key(), usage).prices
        return sum(charges(usage, prices).values(), Decimal(0)) if prices else None

    def unrecorded(self, ended: DispatchEnded | None = None) -> list[RateRecorded]:
        """The rates for the model asked for, or for those that served, that are new to this run."""
        keys = [self._key(line.model, ended) for line in ended.usage] if ended else [self._key()]
        known = len(self._recorded)
        for key in keys:
            rate = self._rates.find(key, self._recorded)
            if isinstance(rate, Rate) and rate not in self._recorded:
                self._recorded.append(rate)
        return [RateRecorded(rate=rate) for rate in self._recorded[known:]]

    def _key(self, model: str | None = None, ended: DispatchEnded | None = None) -> RateKey:
        endpoint, today = self._endpoint, datetime.now(UTC).date()
        tier, region = (ended.tier, ended.region) if ended else (endpoint.tier, None)
        return key_for(endpoint.engine, model or endpoint.model, today, tier, region)
