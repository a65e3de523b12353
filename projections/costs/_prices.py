"""Finding the rate for a request: the user's own, one that a run recorded, or the catalogue's."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date

from runtally.journal.events import Rate, Usage
from runtally.projections.costs._rules import RULES, Pricing, RateKey, Rules
from runtally.projections.costs._units import FIELDS
from runtally.projections.providers import vendor_of

# Gives a list rate, or the reason that there is none.
Catalogue = Callable[[RateKey], Rate | str]


def no_catalogue(key: RateKey) -> str:
    return f"nobody lists {key.model}"


class Rates:
    """The user's own rates first, then those that a stream recorded, then the catalogue's.

    `listed` holds answers that the catalogue gave earlier, and is not asked for again.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        own: Sequence[Rate] = (),
        listed: Mapping[RateKey, Rate | str] | None = None,
        rules: Rules = RULES,
    ) -> None:
        self._catalogue, self.own, self.rules = catalogue, own, rules
        self._listed = dict(listed or {})

    def find(self, key: RateKey, recorded: Sequence[Rate] = ()) -> Rate | str:
        if rate := self._covering(key, self.own) or self._covering(key, recorded[::-1]):
            return rate
        if key not in self._listed:
            self._listed[key] = self._catalogue(key)
        return self._listed[key]

    def bands(self, key: RateKey, recorded: Sequence[Rate] = ()) -> list[Pricing]:
        """The rate's prices for each size of context, the longest first."""
        rate = self.find(key, recorded)
        if isinstance(rate, str):
            return [Pricing(None, rate, key)]
        return [
            Pricing(
                band,
                rate.source,
                key,
                lacking=tuple(unit for unit in FIELDS if getattr(band, unit) is None),
                caveat=rate.caveat,
            )
            for band in sorted(rate.prices, key=lambda band: -band.above_tokens)
        ] or [Pricing(None, f"{rate.source} gives {rate.model} no prices", key)]

    def price(self, key: RateKey, usage: Usage) -> Pricing:
        return self.rules.pricing(usage, self.bands(key))

    def unused(self, keys: Iterable[RateKey | None]) -> list[str]:
        """A warning for each of the user's own rates that covers none of these requests."""
        used = [self._covering(key, self.own) for key in set(keys) if key] if self.own else []
        return [
            f"Your rate for {rate.model} ({rate.source}) priced no call. Check its provider "
            f"({rate.provider}), tier ({rate.tier}), region ({rate.region or 'none'}) and dates."
            for rate in self.own
            if rate not in used
        ]

    def _covering(self, key: RateKey, rates: Iterable[Rate]) -> Rate | None:
        fitting = [
            rate
            for rate in rates
            if (rate.first_day or date.min) <= key.day <= (rate.last_day or date.max)
            and self.rules.covers(rate, key)
        ]
        # A rate for the very snapshot beats one for its family, and one for an engine its vendor's.
        return max(
            fitting, key=lambda r: (len(r.model), r.provider != vendor_of(r.provider)), default=None
        )
