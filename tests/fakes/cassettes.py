"""Replays recorded HTTP calls, in the YAML of vcrpy, through a wrapped client. No socket opens."""

import json
from typing import NamedTuple

import httpx
import yaml

from runtally.drivers.capture import record
from runtally.drivers.prices import load_rates
from runtally.journal import RUNS
from runtally.projections.costs import PricedDispatch, priced

_STALE_HEADERS = ("content-length", "transfer-encoding")


class Recorded(NamedTuple):
    name: str
    method: str
    url: httpx.URL
    sent: bytes
    status: int
    headers: dict
    body: bytes


class _Loader(yaml.CSafeLoader):
    """Some recordings hold Python objects, which are not built."""


_Loader.add_multi_constructor("tag:yaml.org,2002:python/", lambda *_: None)


def _body(message):
    if "parsed_body" in message:
        return json.dumps(message["parsed_body"], default=str).encode()
    body = message.get("body") or b""
    body = body.get("string", b"") if isinstance(body, dict) else body
    return body.encode() if isinstance(body, str) else body


def recordings(folder):
    for path in sorted(folder.rglob("*.yaml")):
        for n, each in enumerate(yaml.load(path.read_bytes(), _Loader).get("interactions", ())):
            if "uri" in each.get("request", ()):  # and not gRPC
                request, response = each["request"], each["response"]
                body = _body(response)
                stale = (
                    _STALE_HEADERS
                    if body[:2] == b"\x1f\x8b"
                    else (*_STALE_HEADERS, "content-encoding")
                )
                headers = {
                    k: str(v[0]) for k, v in response["headers"].items() if k.lower() not in stale
                }
                yield Recorded(
                    f"{path.relative_to(folder)}#{n}",
                    request["method"],
                    httpx.URL(request["uri"]),
                    _body(request),
                    response["status"]["code"],
                    headers,
                    body,
                )


def replay(calls, journal):
    """Each call that made a dispatch, with that dispatch, priced."""
    by_name = {}
    with record(journal) as run:
        for call in calls:
            by_name[call.name] = call
            answer = httpx.Response(
                call.status, headers=call.headers, stream=httpx.ByteStream(call.body)
            )
            client = httpx.Client(transport=httpx.MockTransport(lambda _, answer=answer: answer))
            run.wrap(client, stage=call.name).request(call.method, call.url, content=call.sent)
    items = priced(journal.scan(RUNS.stream(run.id)), load_rates())
    last = {i.started.stage: i for i in items if isinstance(i, PricedDispatch)}
    return [(by_name[name], dispatch) for name, dispatch in last.items()]
