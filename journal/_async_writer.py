"""Appending from asyncio. Whatever queues during one sync is the next batch: there is no timer.

Callbacks drive the queue, and no task does. A task would be cancelled with all the others when a
program stops, which is just when they have their last events to append.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self, cast

from runtally.journal._line import Draft, draft
from runtally.journal._writer import E, Writer


class _Batch(NamedTuple):
    expected_seq: int | None
    drafts: list[Draft]
    waiting: list[asyncio.Future[None]]


class AsyncWriter:
    """Made by `Journal.async_writer`, for use with `async with`."""

    def __init__(self, open_writer: Callable[[], Writer]) -> None:
        self._open_writer = open_writer
        self._queue: deque[_Batch] = deque()

    async def __aenter__(self) -> Self:
        self._loop, self._idle = asyncio.get_running_loop(), asyncio.Event()
        self._idle.set()
        self._writer = await asyncio.to_thread(self._open_writer)
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._idle.wait()
        finally:
            self._writer.close()

    async def append(self, event: E, *, expected_seq: int | None = None) -> E:
        """As `Writer.append`. If the task is cancelled, the event is stored whole or not at all."""
        drafted, durable = draft(event, self._writer._scrubber), self._loop.create_future()
        queue = self._queue
        # A conditional append goes alone, so that its conflict does not fail the rest of a batch.
        if not queue or expected_seq is not None or queue[-1].expected_seq is not None:
            queue.append(_Batch(expected_seq, [], []))
        queue[-1].drafts.append(drafted)
        queue[-1].waiting.append(durable)
        if self._idle.is_set():
            self._idle.clear()
            self._loop.call_soon(self._send)
        await durable
        return cast(E, drafted.event)

    def _send(self) -> None:
        if not self._queue:
            self._idle.set()
            return
        batch = self._queue.popleft()
        commit = partial(self._writer._commit, batch.drafts, batch.expected_seq)
        try:
            sent = self._loop.run_in_executor(None, commit)
        except RuntimeError as error:  # No thread can be started.
            self._settle(batch, error)
        else:
            sent.add_done_callback(lambda _: self._settle(batch, sent.exception()))

    def _settle(self, batch: _Batch, failure: BaseException | None) -> None:
        for durable in batch.waiting:
            if durable.cancelled():
                continue
            if failure:
                durable.set_exception(failure)
            else:
                durable.set_result(None)
        self._loop.call_soon(self._send)  # After the tasks just woken, so that they can join.
