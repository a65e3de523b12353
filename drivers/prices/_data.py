"""The catalogue's data: what genai-prices came with, or a newer copy that the user asked for."""

import json
import os
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from runtally.drivers.prices._cache import remembered, version
from runtally.drivers.system import saved_prices
from runtally.journal import BadInput, Disk, RuntallyError, WriteFailed, write_file

if TYPE_CHECKING:
    from genai_prices.types import Provider

MAX_DOWNLOAD_BYTES = 64 << 20
_TIMEOUT_S = 30


class CatalogueData(NamedTuple):
    """`dated` is the day on which it was fetched, or else the day of its latest price change."""

    providers: "list[Provider]"
    source: str
    dated: date


class Edition(NamedTuple):
    source: str
    dated: date


def catalogue_edition() -> Edition:
    """Which data is in use. This seldom has to load it."""
    return _edition(version())


def catalogue_data() -> CatalogueData:
    return _load(version())


@lru_cache(maxsize=1)
def _edition(_version: str) -> Edition:
    return remembered("edition", Edition, lambda: Edition(*catalogue_data()[1:]))


@lru_cache(maxsize=1)
def _load(_version: str) -> CatalogueData:
    from genai_prices import __version__  # slow to import, and many commands never need it

    path = saved_prices()
    try:
        saved = json.loads(path.read_bytes()) if os.path.exists(path) else {}
        # After an upgrade, the package's own data may be the newer, and its format may differ.
        if saved.get("genai_prices") == __version__:
            return _fetched(saved["data"], date.fromisoformat(saved["fetched"]))
    except (OSError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise BadInput(
            f"Cannot read the prices in {path}. Run `runtally prices update`, or delete that file."
        ) from error
    from genai_prices import data

    installed = datetime.fromtimestamp(os.stat(data.__file__).st_mtime, UTC).date()
    changes = (day for p in data.providers for m in p.models for day in change_days(m))
    dated = max((day for day in changes if day <= installed), default=installed)
    return CatalogueData(data.providers, f"genai-prices {__version__}", dated)


def change_days(model: Any) -> list[date]:
    conditions = [price.constraint for price in model.prices] if type(model.prices) is list else []
    return [condition.start_date for condition in conditions if hasattr(condition, "start_date")]


def update_catalogue(url: str | None = None) -> CatalogueData:
    """Fetch the catalogue's current data and keep it, once it has been read without fault."""
    from genai_prices import __version__
    from genai_prices.update_prices import DEFAULT_UPDATE_URL

    today, body = datetime.now(UTC).date(), _download(url or DEFAULT_UPDATE_URL)
    try:
        found = _fetched(data := json.loads(body), today)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise BadInput(
            f"That is not price data that genai-prices {__version__} can read, so the prices are "
            "as they were. Check --url, or upgrade genai-prices."
        ) from error
    saved, path = {"genai_prices": __version__, "fetched": str(today), "data": data}, saved_prices()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(Disk(), path, [json.dumps(saved).encode()])
    except OSError as error:
        raise WriteFailed(f"Cannot write {path}: {error.strerror}.") from error
    return found


def _download(url: str) -> bytes:
    import httpx

    body = bytearray()
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=_TIMEOUT_S) as response:
            for chunk in response.raise_for_status().iter_bytes():
                body += chunk
                if len(body) > MAX_DOWNLOAD_BYTES:
                    raise BadInput("The price data is over the limit of 64 MiB.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        why = str(error).partition("\n")[0] or type(error).__name__
        message = f"Could not fetch prices ({why}), so they are as they were."
        raise RuntallyError(message, code="fetch_failed") from error
    return bytes(body)


def _fetched(data: Any, day: date) -> CatalogueData:
    # genai-prices has no public way to read data that it did not fetch itself in this process.
    from genai_prices.types import _providers_from_raw
    from genai_prices.units import UnitRegistry, _get_registry

    if isinstance(data, list):
        providers = _providers_from_raw(data, _get_registry())
    else:
        providers = _providers_from_raw(data["providers"], UnitRegistry(data["units"]))
    if not any(provider.models for provider in providers):
        raise ValueError("it has no models")
    return CatalogueData(providers, f"genai-prices data of {day}", day)
