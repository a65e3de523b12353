"""Asking a model, with bounded retries. Each attempt is a dispatch, on disk before it is sent."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, Generic, Self, TypeVar

import httpx
from msgspec import structs

from runtally.drivers.models import _anthropic, _openai
from runtally.drivers.models._conversation import Message, Prompt, Reply, as_plain_text, repaired
from runtally.drivers.models._endpoint import Endpoint, EndpointRates
from runtally.drivers.system import is_loopback, new_dispatch_id
from runtally.drivers.usage import Meter
from runtally.journal import Append, RuntallyError
from runtally.journal.events import DispatchEnded, DispatchStarted, NoteAdded, Outcome
from runtally.projections.costs import Dispatch
from runtally.projections.play import Budget

T = TypeVar("T")

MAX_ATTEMPTS = 4
FIRST_PAUSE_S = 0.5
MAX_PAUSE_S = 120.0
ATTEMPT_DEADLINE_S = 600.0
TIMEOUT = httpx.Timeout(120, connect=10)
_WIRES = {"messages": _anthropic, "chat_completions": _openai}


class OverBudget(RuntallyError):
    code = "budget"


class ProviderFailed(RuntallyError):
    code = "provider_failed"


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T
    arguments: dict[str, Any]
    call_id: str


@dataclass(frozen=True)
class _Outcome(Generic[T]):
    dispatch: Dispatch
    answer: Answer[T] | None
    retry_after_s: float | None


class ModelClient:
    """`append` must show each stored event to `budget`."""

    def __init__(
        self, endpoint: Endpoint, append: Append, budget: Budget, rates: EndpointRates
    ) -> None:
        self._endpoint, self._append, self._budget, self._rates = endpoint, append, budget, rates
        self._wire = _WIRES[endpoint.api]
        self._sees_images = True
        self._http = httpx.AsyncClient(
            timeout=TIMEOUT,
            trust_env=not is_loopback(endpoint.base_url),  # A proxy cannot reach our loopback.
            # On a reused connection that the server had closed, we could not tell if it was sent.
            limits=httpx.Limits(max_keepalive_connections=0),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def ask(
        self, prompt: Prompt, stage: str, parse: Callable[[dict[str, Any]], T]
    ) -> Answer[T]:
        """`parse` raises ValueError for an answer that cannot be used; it is then asked again."""
        plain = not self._endpoint.tools
        rejected = False
        for number in range(1, MAX_ATTEMPTS + 1):
            attempt = await self._attempt(self._sendable(prompt, plain), stage, number, parse)
            if attempt.answer:
                return attempt.answer
            ended = attempt.dispatch.ended
            status = ended.status or 0
            no_images = (
                "image" in (ended.error or "").lower() and status >= 400 and self._sees_images
            )
            if ended.outcome == "discarded":
                nudge = Message("user", (f"Your last reply was not usable: {ended.error}.",))
                prompt = replace(prompt, messages=(*prompt.messages, nudge))
            elif no_images or (status in (400, 413, 422) and not rejected):
                plain, rejected = True, True
                self._sees_images &= not no_images
                text = (
                    f"The provider rejected a turn, so it goes again as plain text: {ended.error}"
                )
                await self._append(NoteAdded(text=text, source="driver"))
            elif 300 <= status < 500 and status not in (408, 409, 429):
                break
            elif number < MAX_ATTEMPTS:
                pause_s = attempt.retry_after_s
                pause_s = FIRST_PAUSE_S * 2 ** (number - 1) if pause_s is None else pause_s
                if pause_s > MAX_PAUSE_S:
                    break
                await asyncio.sleep(pause_s)
        raise _failure(self._endpoint, attempt.dispatch)

    def _sendable(self, prompt: Prompt, plain: bool) -> Prompt:
        messages = prompt.messages
        if plain or not self._sees_images:
            messages = as_plain_text(messages, images=self._sees_images)
        return replace(prompt, messages=repaired(messages))

    async def _attempt(
        self, prompt: Prompt, stage: str, number: int, parse: Callable[[dict[str, Any]], T]
    ) -> _Outcome[T]:
        request = self._request(prompt)
        started = await self._start(stage, number, self._rates.projection(prompt))
        reply = Reply()
        meter = Meter(started.dispatch_id, self._endpoint.api, partial(self._wire.collect, reply))
        retry_after_s, answer = None, None
        try:
            async with asyncio.timeout(ATTEMPT_DEADLINE_S):
                retry_after_s = await self._exchange(request, meter)
            ended = meter.end()
        except (httpx.HTTPError, TimeoutError) as error:
            outcome = _outcome(error)
            ended = meter.end(outcome, str(error) if outcome == "unsent" else None)
        except asyncio.CancelledError:
            await self._end(started, meter.end("cancelled"))
            raise
        if ended.outcome == "completed":
            try:
                arguments = reply.answer()
                answer = Answer(parse(arguments), arguments, reply.call_id)
            except ValueError as error:
                ended = structs.replace(ended, outcome="discarded", error=str(error))
        return _Outcome(await self._end(started, ended), answer, retry_after_s)

    def _request(self, prompt: Prompt) -> httpx.Request:
        endpoint = self._endpoint
        body = self._wire.body(endpoint, prompt)
        if endpoint.tier:
            body["service_tier"] = endpoint.tier
        headers = self._wire.headers(endpoint) | {"content-type": "application/json"}
        url = endpoint.base_url + self._wire.PATH
        return self._http.build_request("POST", url, headers=headers, content=json.dumps(body))

    async def _start(self, stage: str, number: int, projected: Decimal | None) -> DispatchStarted:
        started = DispatchStarted(
            dispatch_id=new_dispatch_id(),
            engine=self._endpoint.engine,
            model=self._endpoint.model,
            stage=stage,
            billing=self._endpoint.billing,
            attempt=number,
            projected_usd=projected,
        )
        if reached := self._budget.reserve(started):
            await self._append(reached)
            raise OverBudget(f"another call would not fit the {reached.scope}'s cap")
        for recorded in self._rates.unrecorded():
            await self._append(recorded)
        await self._append(started)
        return started

    async def _exchange(self, request: httpx.Request, meter: Meter) -> float | None:
        response = await self._http.send(request, stream=True)
        try:
            meter.open(response.status_code, response.headers)
            async for chunk in response.aiter_bytes():
                if metered := meter.feed(chunk):
                    await self._append(metered)
                if meter.reading.done:
                    break
        finally:
            await response.aclose()
        return _retry_after_s(response.headers)

    async def _end(self, started: DispatchStarted, ended: DispatchEnded) -> Dispatch:
        for recorded in self._rates.unrecorded(ended):
            await self._append(recorded)
        await self._append(ended)
        return Dispatch(started, ended)


def _outcome(error: Exception) -> Outcome:
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.PoolTimeout):
        return "unsent"
    return "timeout" if isinstance(error, httpx.TimeoutException | TimeoutError) else "cut"


def _retry_after_s(headers: httpx.Headers) -> float | None:
    value = headers.get("retry-after", "").strip()
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    try:
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return None


def _failure(endpoint: Endpoint, last: Dispatch) -> ProviderFailed:
    said = f"({last.trouble})"
    if last.ended.status in (401, 403):
        key = endpoint.provider.key_variable
        return ProviderFailed(
            f"{endpoint.host} refused the key {said}; check {key}.", code="bad_key"
        )
    if last.ended.outcome == "unsent":
        return ProviderFailed(f"Cannot reach {endpoint.host} {said}; check the base URL.")
    if last.ended.outcome == "discarded":
        advice = "try another model" + (", or --no-tools" if endpoint.tools else "")
        return ProviderFailed(f"{endpoint.model} gave no usable answer {said}; {advice}.")
    advice = "check the model's name and the base URL" if last.kind == "rejected" else "try later"
    advice = "try later" if last.ended.status in (429, 529) else advice
    return ProviderFailed(f"The call to {endpoint.host} failed {said}; {advice}.")
