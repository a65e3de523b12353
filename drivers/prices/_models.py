"""Finding a model in the catalogue, by its name as people meet it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

from runtally.drivers.prices._cache import remembered, version
from runtally.drivers.prices._data import catalogue_data
from runtally.drivers.prices._listed import Model, NewShape, copied
from runtally.projections.providers import bare_name, model_name, own_name, undated

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo


Found = tuple[Model, bool] | None


def find_model(vendor: str, model: str) -> Found:
    """With whether the prices are the vendor's own, and not those of the model's maker."""
    return _find(vendor, model, version())


@lru_cache(maxsize=1024)
def _find(vendor: str, model: str, _version: str) -> Found:
    def look_up() -> Found:
        found = _search(vendor, model)
        return found and (copied(found[0]), found[1])

    try:
        return remembered((vendor, model), Found, look_up)
    except NewShape:  # The catalogue's own objects serve as well, but cannot be kept.
        return cast(Found, _search(vendor, model))


def _search(vendor: str, model: str) -> "tuple[ModelInfo, bool] | None":
    providers = catalogue_data().providers
    for provider in (each for each in providers if each.id == vendor):
        own = bare_name(own_name(vendor, model))
        for name in dict.fromkeys((model.lower(), own, own.replace("@", "-"))):
            found = provider.find_model(name, all_providers=providers)
            # The catalogue also matches by prefix, and so would price a name that was made up.
            if found and (_same(name, found.id) or any(_exact(found.match, name))):
                return found, any(found is each for each in provider.models)
    return None


def _same(name: str, listed: str) -> bool:
    return model_name(name) == model_name(listed).rstrip("-")


def _exact(clause: Any, name: str) -> Iterator[bool]:
    for kind, value in vars(clause).items():
        if kind in ("or_", "and_"):
            for inner in value:
                yield from _exact(inner, name)
        elif kind == "regex":
            yield any(re.fullmatch(value, form) for form in (name, undated(name)))
        else:
            yield name.startswith(value.lower()) and len(value) >= len(undated(name))
