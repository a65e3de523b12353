"""Appending from asyncio. Whatever queues during one sync is the next batch: there is no timer."""

import asyncio
from collections.abc import Callable
from typing import Self, cast

from runtally.journal._line import Draft, draft
from runtally.journal._writer import E, Writer


class AsyncWriter:
    """Made by `Journal.async_writer`, for use with `async with`."""

    def __init__(self, open_writer: Callable[[], Writer]) -> None:
        self._open_writer = open_writer
        self._queue: list[tuple[Draft, asyncio.Future[None]]] = []
        self._draining: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        self._writer = await asyncio.to_thread(self._open_writer)
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            if self._draining:
                await asyncio.shield(self._draining)
        finally:
            self._writer.close()

    async def append(self, event: E, *, expected_seq: int | None = None) -> E:
        """As `Writer.append`. If the task is cancelled, the event is stored whole or not at all."""
        if expected_seq is not None:
            # Alone, so that its conflict does not fail the rest of a batch.
            return await asyncio.to_thread(self._writer.append, event, expected_seq=expected_seq)
        drafted = draft(event, self._writer._scrubber)
        durable = asyncio.get_running_loop().create_future()
        self._queue.append((drafted, durable))
        if self._draining is None:
            self._draining = asyncio.create_task(self._drain())
        await durable
        return cast(E, drafted.event)

    async def _drain(self) -> None:
        try:
            while self._queue:
                batch, self._queue = self._queue, []
                failure = None
                try:
                    await asyncio.to_thread(self._writer._commit, [drafted for drafted, _ in batch])
                except Exception as error:
                    failure = error
                for _, durable in batch:
                    if durable.cancelled():
                        continue
                    if failure:
                        durable.set_exception(failure)
                    else:
                        durable.set_result(None)
        finally:
            self._draining = None
