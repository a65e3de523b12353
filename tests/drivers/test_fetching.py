import json
import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from openai import OpenAI

from fakes.cli import runtally
from fakes.streams import NOON, call, start, usage

KEY = "sk-admin-made-up-0123456789"
HAIKU = "claude-haiku-4-5-20251001"
TOKENS = {"model": HAIKU, "uncached_input_tokens": 10**6, "output_tokens": 0}
# What each report has on every day.
RESULTS = {
    "cost_report": [
        {"amount": "100", "currency": "USD", "model": HAIKU, "token_type": "uncached_input_tokens"}
    ],
    "messages": [TOKENS],
    "costs": [{"amount": {"value": "DIGITS", "currency": "usd"}, "line_item": "gpt-4o, input"}],
    "completions": [{"model": "gpt-4o", "input_tokens": 10, "output_tokens": 0}],
    "embeddings": [],
}
DIGITS = "0.100000000000000000000001"


class Reports(BaseHTTPRequestHandler):
    """A week on each page, whatever the limit. `server.troubles` answer first, one each."""

    def do_GET(self):
        url, headers = urlsplit(self.path), {}
        query = parse_qs(url.query)
        self.server.asked.append((url.path, query))
        if trouble := self.server.troubles and self.server.troubles.pop(0):
            status, headers, body = trouble
        elif self.headers["x-api-key"] == KEY and self.headers["anthropic-version"]:
            times = [datetime.fromisoformat(query[k][0]) for k in ("starting_at", "ending_at")]
            status, body = 200, self.page(url, query, times, ("starting_at", "ending_at"), str)
        elif self.headers["authorization"] == f"Bearer {KEY}":
            names = "start_time", "end_time"
            times = [datetime.fromtimestamp(int(query[name][0]), UTC) for name in names]
            status, body = 200, self.page(url, query, times, names, lambda t: int(t.timestamp()))
        else:
            status, body = 401, {"error": {"message": f"Bad key {self.headers['x-api-key']}"}}
        if status:
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).replace('"DIGITS"', DIGITS).encode())

    def page(self, url, query, times, names, written):
        first, days = int(query.get("page", [0])[0]), (times[1] - times[0]).days
        data = [
            {name: written(times[0] + timedelta(n + i)) for i, name in enumerate(names)}
            | {"results": RESULTS[url.path.rpartition("/")[2]]}
            for n in range(first, min(first + 7, days))
        ]
        return {"data": data, "has_more": first + 7 < days, "next_page": str(first + 7)}

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Reports) as server:
        server.asked, server.troubles = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(server, tmp_path):
    def fetch(vendor="anthropic", key=KEY, month="2026-06", url=server.url):
        words = "fetch", vendor, "--month", month, "--base-url", url, "--json"
        return runtally(*words, cwd=tmp_path, env={f"{vendor.upper()}_ADMIN_KEY": key})

    return fetch


def test_every_page_is_saved_and_reconciles(fetch, tmp_path, journal):
    files = fetch().json["files"]
    assert files == ["anthropic-2026-06-cost.json", "anthropic-2026-06-usage.json"]
    assert not any(KEY in (tmp_path / name).read_text() for name in files)
    with journal.writer("runs/a") as writer:
        writer.extend(call(usage(10**6, 0), started=start(model=HAIKU, called_at=NOON)))
    result = runtally("reconcile", *files, "--json", cwd=tmp_path, journal=journal).json
    assert (result["billed_usd"], result["matched"], result["open"]) == ("30", 1, 29)


def test_openai_is_asked_as_its_sdk_asks_and_no_digit_is_lost(fetch, server, tmp_path):
    files = fetch("openai", month="2025-12").json["files"]
    assert files == ["openai-2025-12-cost.json", "openai-2025-12-usage.json"]
    result = runtally("reconcile", *files, "--json", cwd=tmp_path).json
    assert Decimal(result["billed_usd"]) == 31 * Decimal(DIGITS)
    ours, server.asked = [asked for asked in server.asked if "page" not in asked[1]], []
    sdk = OpenAI(admin_api_key=KEY, base_url=server.url).admin.organization.usage
    month = {"start_time": 1764547200, "end_time": 1767225600, "bucket_width": "1d", "limit": 31}
    for report, by in (
        (sdk.costs, "line_item"),
        (sdk.completions, "model"),
        (sdk.embeddings, "model"),
    ):
        report(**month, group_by=["project_id", "api_key_id", by])
    assert ours == server.asked


def test_a_busy_vendor_and_a_dropped_connection_are_tried_again(fetch, server):
    busy = [(status, {"retry-after-ms": "1"}, {}) for status in (429, 529)]
    server.troubles += [(None, {}, {}), None, *busy]
    assert fetch().returncode == 0
    assert len(server.asked) == 2 * 5 + 3


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ((400, {}, {"error": "no such group"}), "no such group"),
        ((500, {"x-should-retry": "false"}, {}), "HTTP 500"),
        ((429, {"retry-after": "3600"}, {}), "HTTP 429"),
        ((307, {"location": "/elsewhere"}, {}), "HTTP 307"),
        ((200, {}, "a login page"), "not answer with a report"),
        ((200, {}, {"data": [], "has_more": True, "next_page": None}), "more pages"),
        ((200, {}, {"data": [], "has_more": True, "next_page": "7"}), "more pages"),
    ],
)
def test_a_failure_in_the_last_report_leaves_the_old_files(fetch, server, tmp_path, trouble, said):
    (old := tmp_path / "anthropic-2026-06-cost.json").write_text("old")
    server.troubles += [*[None] * 6, trouble]
    done = fetch()
    assert (done.returncode, len(server.asked)) == (1, 7)
    assert said in done.stderr
    assert ([*tmp_path.iterdir()], old.read_text()) == ([old], "old")


def test_a_refused_key_is_not_shown(fetch):
    done = fetch(key="sk-wrong-key")
    assert done.json["error"]["code"] == "bad_key"
    assert "sk-wrong-key" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("given", "status"), [({"key": ""}, 4), ({"month": "2099-01"}, 2), ({"month": "June"}, 2)]
)
def test_a_mistake_sends_nothing(fetch, server, given, status):
    assert (fetch(**given).returncode, server.asked) == (status, [])


def test_plain_http_is_refused_beyond_loopback(fetch):
    assert "only over https" in fetch(key="", url="http://vendor.invalid").stderr
