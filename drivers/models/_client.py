"""Asking a model, with bounded retries. Each attempt is a dispatch, on disk before it is sent."""

import asyncio
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Generic, Self, TypeVar

import httpx
from msgspec import structs

from runtally.drivers.models import _chat, _messages, _responses
from runtally.drivers.models._call_log import CallLog
from runtally.drivers.models._conversation import Message, Prompt, Verbatim, as_plain_text, repaired
from runtally.drivers.models._endpoint import Endpoint, EndpointRates
from runtally.drivers.models._failures import (
    CONTEXT_FULL,
    MAX_ATTEMPTS,
    Backoff,
    Cause,
    cause_of,
    failure,
)
from runtally.drivers.models._reply import Reply
from runtally.drivers.system import is_loopback, new_dispatch_id
from runtally.drivers.usage import Json, Meter, short
from runtally.journal import Append
from runtally.journal.events import DispatchEnded, DispatchStarted, NoteAdded, Outcome
from runtally.projections.costs import Dispatch
from runtally.projections.play import Budget, early_stop

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

HIGHEST_CEILING = 32_768
_CEILING_STEP = 4
# A model may think in silence, and on the flex tier it may first wait in a queue.
_SILENCE_S, _FLEX_SILENCE_S, _REPLY_S = 300, 900, 900
_WIRES = {"messages": _messages, "chat_completions": _chat, "responses": _responses}


@dataclass(frozen=True)
class Answer(Generic[T_co]):
    """`message` is the reply as it goes back in the next request.

    `sent` is the conversation that it answers, with any correction that the client added.
    """

    value: T_co
    arguments: Json
    message: Message
    sent: tuple[Message, ...]


@dataclass(frozen=True)
class _Failed:
    dispatch: Dispatch
    cause: Cause
    headers: Mapping[str, str]


class ModelClient:
    """What it learns of a server, such as that its model cannot see, holds for the whole run."""

    def __init__(
        self, endpoint: Endpoint, append: Append, budget: Budget, rates: EndpointRates
    ) -> None:
        self._endpoint, self._append, self._rates = endpoint, append, rates
        self._log = CallLog(append, budget, rates)
        self._plain, self._sees_images, self._changed_api = not endpoint.tools, True, False
        self._ceilings: dict[str, int] = {}  # by stage
        self._highest_ceiling, self._cut_at = HIGHEST_CEILING, 0
        self._silence_s = _FLEX_SILENCE_S if endpoint.tier == "flex" else _SILENCE_S
        self._http = httpx.AsyncClient(
            timeout=httpx.Timeout(self._silence_s, connect=10),
            trust_env=not is_loopback(endpoint.base_url),  # A proxy cannot reach our loopback.
            # On a reused connection that the server had closed, we could not tell if it was sent.
            limits=httpx.Limits(max_keepalive_connections=0),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    def affords(self, prompt: Prompt, stage: str) -> bool:
        return self._log.affords(self._intent(self._sendable(prompt, stage), stage, 1))

    async def ask(self, prompt: Prompt, stage: str, parse: Callable[[Json], T]) -> Answer[T]:
        """`parse` raises ValueError for an answer that cannot be used; it is then asked again."""
        backoff, numbers, billable = Backoff(), count(1), 0
        while True:
            sendable = self._sendable(prompt, stage)
            result = await self._attempt(sendable, stage, next(numbers), parse)
            if isinstance(result, Answer):
                return replace(result, sent=prompt.messages)
            cause, ended = result.cause, result.dispatch.ended
            billable += cause != "busy"
            if billable >= MAX_ATTEMPTS:
                break
            if cause == "unusable":
                words = f"Your last reply was not usable: {ended.error}."
                nudge = Message("user", (words,), settled=prompt.messages[-1].settled)
                prompt = replace(prompt, messages=(*prompt.messages, nudge))
            elif change := self._adapt(result, sendable, stage):
                await self._append(NoteAdded(text=change, source="driver"))
            elif cause in ("busy", "passing") and (
                (pause_s := backoff.pause_s(result.headers)) is not None
            ):
                await asyncio.sleep(pause_s)
            else:
                break
        raise failure(self._endpoint, result.dispatch, cause)

    def _adapt(self, failed: _Failed, sent: Prompt, stage: str) -> str | None:
        """Change the request so that it may work, and say how. Each change is made once."""
        endpoint, cause, ended = self._endpoint, failed.cause, failed.dispatch.ended
        if cause == "ceiling" and not endpoint.max_output_tokens:
            raised = min(sent.max_tokens * _CEILING_STEP, self._highest_ceiling)
            self._ceilings[stage], self._cut_at = raised, sent.max_tokens
            words = f"A reply was cut at its ceiling of {sent.max_tokens:,} output tokens"
            return (
                f"{words}, so the ceiling is now {raised:,}." if raised > sent.max_tokens else None
            )
        if cause == "bad_ceiling" and 0 < self._cut_at < (half := sent.max_tokens // 2):
            self._ceilings[stage] = self._highest_ceiling = half
            return f"The provider rejected that ceiling, so it is now {half:,}."
        if cause == "no_pictures" and sent.pictures:
            self._sees_images = False
            return f"The provider rejected a picture, so no more are sent: {ended.error}"
        if cause in ("bad_request", "no_pictures") and not self._plain and len(sent.messages) > 1:
            self._plain = True
            return f"The provider rejected a turn, so turns now go as plain text: {ended.error}"
        wanted = endpoint.api == "chat_completions" and cause == "wants_responses"
        lacking = endpoint.api == "responses" and ended.status in (404, 405, 501)
        if (wanted or (lacking and not endpoint.at_own_host)) and not self._changed_api:
            self._endpoint = replace(endpoint, api="responses" if wanted else "chat_completions")
            self._changed_api = True
            self._plain |= len(sent.messages) > 1  # One API's thinking means nothing to the other.
            path = _WIRES[self._endpoint.api].PATH
            return f"Calls now go to {path}, after {failed.dispatch.trouble}."
        return None

    def _sendable(self, prompt: Prompt, stage: str) -> Prompt:
        messages = prompt.messages
        if self._plain or not self._sees_images:
            messages = as_plain_text(messages, images=self._sees_images)
        ceiling = self._ceilings.get(stage, prompt.max_tokens)
        return replace(prompt, messages=repaired(messages), max_tokens=ceiling)

    async def _attempt(
        self, prompt: Prompt, stage: str, number: int, parse: Callable[[Json], T]
    ) -> Answer[T] | _Failed:
        request, api = self._request(prompt), self._endpoint.api
        await self._log.start(started := self._intent(prompt, stage, number))
        reply, headers = Reply(), httpx.Headers()
        collect = partial(_WIRES[api].collect, reply)
        meter = Meter(started.dispatch_id, api, collect, region=self._endpoint.region)
        try:
            async with asyncio.timeout(self._silence_s + _REPLY_S):
                await self._exchange(request, meter, headers)
            ended = meter.end()
        except (httpx.HTTPError, TimeoutError) as error:
            outcome = _outcome(error)
            ended = meter.end(outcome, str(error) if outcome == "unsent" else None)
        except asyncio.CancelledError:
            await self._log.end(meter.end("cancelled"))
            raise
        ended, answer = _judged(ended, reply, prompt, parse)
        await self._log.end(ended)
        dispatch = Dispatch(started, ended)
        return answer or _Failed(
            dispatch, cause_of(dispatch, meter.reading.error_code, headers), headers
        )

    def _request(self, prompt: Prompt) -> httpx.Request:
        endpoint, wire = self._endpoint, _WIRES[self._endpoint.api]
        body = wire.body(endpoint, prompt)
        if endpoint.tier:
            body["service_tier"] = endpoint.tier
        headers = wire.headers(endpoint) | {"content-type": "application/json"}
        url, content = endpoint.base_url + wire.PATH, json.dumps(body, default=float)
        return self._http.build_request("POST", url, headers=headers, content=content)

    def _intent(self, prompt: Prompt, stage: str, number: int) -> DispatchStarted:
        return DispatchStarted(
            dispatch_id=new_dispatch_id(),
            engine=self._endpoint.engine,
            model=self._endpoint.model,
            stage=stage,
            billing=self._endpoint.billing,
            attempt=number,
            projected_usd=self._rates.projection(prompt),
        )

    async def _exchange(self, request: httpx.Request, meter: Meter, headers: httpx.Headers) -> None:
        """`headers` gets the response's, which count even if its body never arrives."""
        response = await self._http.send(request, stream=True)
        try:
            headers.update(response.headers)
            meter.open(response.status_code, response.headers)
            async for chunk in response.aiter_bytes():
                if metered := meter.feed(chunk):
                    await self._append(metered)
                if meter.reading.done:
                    break
        finally:
            await response.aclose()


def _judged(
    ended: DispatchEnded, reply: Reply, prompt: Prompt, parse: Callable[[Json], T]
) -> tuple[DispatchEnded, Answer[T] | None]:
    """A reply that was refused or cut is not read, however whole its tool call looks."""
    ended = structs.replace(ended, stop_reason=short(reply.stop_reason) or ended.stop_reason)
    if stop := early_stop(ended.stop_reason):
        why = ": ".join(filter(None, (ended.stop_category, short(reply.explanation.strip()))))
        if ended.stop_reason == CONTEXT_FULL:
            why = "the reply was cut at the end of the model's context"
        elif stop == "ceiling":
            why = f"the reply was cut at its ceiling of {prompt.max_tokens:,} output tokens"
        outcome = "discarded" if ended.outcome == "completed" else ended.outcome
        return structs.replace(ended, outcome=outcome, error=why or None), None
    if ended.outcome != "completed":
        return ended, None
    output = sum(line.output for line in ended.usage)
    try:
        value, arguments = reply.answer(parse)
    except ValueError as error:
        if output >= prompt.max_tokens:  # Some servers do not say that they cut it.
            return _judged(ended, replace(reply, stop_reason="max_tokens"), prompt, parse)
        return structs.replace(ended, outcome="discarded", error=str(error)), None
    blocks = tuple(reply.blocks(prompt.name))
    thought = any(isinstance(block, Verbatim) or getattr(block, "extra", None) for block in blocks)
    message = Message("assistant", blocks, thinking_tokens=output if thought else 0)
    return ended, Answer(value, arguments, message, prompt.messages)


def _outcome(error: Exception) -> Outcome:
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.PoolTimeout):
        return "unsent"
    return "timeout" if isinstance(error, httpx.TimeoutException | TimeoutError) else "cut"
