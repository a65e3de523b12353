"""Downloading a month's cost and usage reports from a vendor, with an admin key."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

import httpx

from runtally.drivers.models import Backoff, ProviderFailed, check_base_url
from runtally.drivers.system import is_loopback
from runtally.journal import BadInput, Refused

# A bucket is a day, so a month has no more pages than this, however few a vendor puts on each.
_MOST_BUCKETS = 31
_TIMEOUT = httpx.Timeout(120, connect=10)


class Report(NamedTuple):
    name: str
    path: str
    group_by: tuple[str, ...]


class Vendor(NamedTuple):
    key_variable: str
    base_url: str
    headers: Callable[[str], dict[str, str]]
    period: Callable[[datetime, datetime], dict[str, str]]
    reports: tuple[Report, ...]


_BY_OWNER = ("project_id", "api_key_id")
VENDORS = {
    "anthropic": Vendor(
        "ANTHROPIC_ADMIN_KEY",
        "https://api.anthropic.com",
        lambda key: {"x-api-key": key, "anthropic-version": "2023-06-01"},
        lambda start, end: {"starting_at": f"{start:%FT%TZ}", "ending_at": f"{end:%FT%TZ}"},
        (
            Report("cost", "/v1/organizations/cost_report", ("workspace_id", "description")),
            Report(
                "usage",
                "/v1/organizations/usage_report/messages",
                ("workspace_id", "api_key_id", "model"),
            ),
        ),
    ),
    "openai": Vendor(
        "OPENAI_ADMIN_KEY",
        "https://api.openai.com/v1",
        lambda key: {"authorization": f"Bearer {key}"},
        lambda start, end: {
            "start_time": f"{start.timestamp():.0f}",
            "end_time": f"{end.timestamp():.0f}",
        },
        (
            Report("cost", "/organization/costs", (*_BY_OWNER, "line_item")),
            Report("usage", "/organization/usage/completions", (*_BY_OWNER, "model")),
            Report("embeddings", "/organization/usage/embeddings", (*_BY_OWNER, "model")),
        ),
    ),
}


class Download(NamedTuple):
    """`pages` are the responses' own bytes, so that no amount passes through a float."""

    name: str
    pages: list[bytes]
    results: int


def fetch_reports(
    name: str, month: date, environ: Mapping[str, str], base_url: str | None = None
) -> list[Download]:
    """Every page of every report, or an error."""
    vendor = VENDORS[name]
    url, key = (
        check_base_url(base_url or vendor.base_url),
        environ.get(vendor.key_variable, "").strip(),
    )
    start = datetime(month.year, month.month, 1, tzinfo=UTC)
    if start > datetime.now(UTC):
        raise BadInput(f"{month:%Y-%m} has not begun.")
    if not (url.lower().startswith("https:") or is_loopback(url)):
        raise BadInput("An admin key is sent only over https://, or to this machine.")
    if not (key and key.isascii() and key.isprintable()):
        raise Refused(
            f"Set {vendor.key_variable} to an admin key. An ordinary API key cannot read reports.",
            code="requirement_missing",
        )
    period = vendor.period(start, (start + timedelta(days=31)).replace(day=1))
    headers, downloads = vendor.headers(key), []
    with httpx.Client(headers=headers, timeout=_TIMEOUT, trust_env=not is_loopback(url)) as client:
        try:
            for report in vendor.reports:
                asked = {
                    "bucket_width": "1d",
                    "limit": _MOST_BUCKETS,
                    "group_by[]": report.group_by,
                }
                pages = list(_pages(client, url + report.path, period | asked))
                results = sum(count for _, count in pages)
                downloads.append(Download(report.name, [page for page, _ in pages], results))
        except ProviderFailed as error:
            advice = f" Check {vendor.key_variable}." if error.code == "bad_key" else ""
            # A server may quote the key that it refuses.
            said = str(error).replace(key, "[key]")[:500]
            raise ProviderFailed(f"{said}.{advice} Nothing was saved.", code=error.code) from None
    return downloads


def _pages(client: httpx.Client, url: str, query: dict[str, Any]) -> Iterator[tuple[bytes, int]]:
    """Each with its number of results."""
    cursors: list[str] = []
    while len(cursors) == len(set(cursors)) <= _MOST_BUCKETS:
        response = _get(client, url, query | ({"page": cursors[-1]} if cursors else {}))
        try:
            page = json.loads(response.content)
            results, more = sum(len(bucket["results"]) for bucket in page["data"]), page["has_more"]
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise ProviderFailed(f"{_place(url)} did not answer with a report") from error
        yield response.content, results
        if not more:
            return
        if not page.get("next_page"):
            break
        cursors.append(str(page["next_page"]))
    raise ProviderFailed(
        f"{_place(url)} says that it has more pages, and does not lead to the last"
    )


def _get(client: httpx.Client, url: str, query: dict[str, Any]) -> httpx.Response:
    """It tries again where the vendors' SDKs would. A redirect would take the key elsewhere."""
    backoff = Backoff()
    while True:
        try:
            response = client.get(url, params=query)
        except httpx.HTTPError as error:
            headers, again, status = httpx.Headers(), True, 0
            why = f"Cannot read {_place(url)} ({error or type(error).__name__})"
        else:
            if response.is_success:
                return response
            headers, status = response.headers, response.status_code
            passing = status in (408, 409, 429) or status >= 500
            again = {"true": True, "false": False}.get(headers.get("x-should-retry"), passing)
            why = f"{_place(url)} answered HTTP {status}: {' '.join(response.text.split())}"
        if not again or (pause_s := backoff.pause_s(headers)) is None:
            raise ProviderFailed(why, code="bad_key" if status in (401, 403) else "provider_failed")
        time.sleep(pause_s)


def _place(url: str) -> str:
    return httpx.URL(url).host + httpx.URL(url).path
