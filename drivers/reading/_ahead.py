"""Making items on a second core, a batch ahead of the loop that takes them."""

import signal
from collections.abc import Generator, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from runtally.drivers.reading import _workers

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")
_BATCH = 1000


def read_ahead(items: Iterable[T], size: int) -> Generator[T, None, None]:
    """The same items and the same error, in order. They come from `size` bytes, and by pickle.

    Making them must change nothing that the caller will look at, since a fork may do it.
    """
    if size < _workers.MIN_POOL_BYTES or _workers.usable_cores() < 2 or not _workers.can_fork():
        yield from items
        return
    from multiprocessing import get_context

    context = get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_send, args=(items, receiver, sender), daemon=True)
    with receiver:
        with sender:
            child.start()
        try:
            batch: list[T]
            end: Exception | None = None
            while not end:
                batch, end = _receive(receiver)
                yield from batch
        finally:
            child.kill()
            child.join()
    if not isinstance(end, StopIteration):
        raise end


def _receive(receiver: "Connection") -> tuple[list[T], Exception | None]:
    try:
        return receiver.recv()  # type: ignore[no-any-return]
    except (EOFError, OSError) as error:
        raise _workers.worker_killed() from error


def _send(items: Iterable[T], receiver: "Connection", sender: "Connection") -> None:
    receiver.close()  # so that sending fails once the parent has died
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    rest, end = iter(items), None
    with suppress(BrokenPipeError):
        while not end:
            batch: list[T] = []
            try:
                while len(batch) < _BATCH:
                    batch.append(next(rest))
            except Exception as error:
                end = error
            sender.send((batch, end))
