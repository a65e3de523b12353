"""Making items on other cores, a batch ahead of the loop that takes them."""

import signal
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, cycle, islice
from typing import TYPE_CHECKING, Any, TypeVar

from runtally.drivers.reading import _workers

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")
_BATCH = 1000
# The loop that takes the items cannot keep up with more.
_MOST_FORKS = 4


def read_ahead(parts: Sequence[Iterable[T]], size: int) -> Generator[T, None, None]:
    """Each part's items in turn, and the same error. They come from `size` bytes, and by pickle.

    Making them must change nothing that the caller or another part will look at, since a fork
    may do it.
    """
    cores = _workers.usable_cores()
    if size < _workers.MIN_POOL_BYTES or cores < 2 or not _workers.can_fork():
        yield from chain.from_iterable(parts)
        return
    forks = min(cores, len(parts), _MOST_FORKS)
    with ExitStack() as stack:
        receivers = [stack.enter_context(_forked(parts[n::forks])) for n in range(forks)]
        for receiver in islice(cycle(receivers), len(parts)):
            end: Exception | None = None
            while not end:
                batch, end = _receive(receiver)
                yield from batch
            if not isinstance(end, StopIteration):
                raise end


@contextmanager
def _forked(parts: Sequence[Iterable[T]]) -> Iterator["Connection"]:
    from multiprocessing import get_context

    context = get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_send, args=(parts, receiver, sender), daemon=True)
    with receiver:
        with sender:
            child.start()
        try:
            yield receiver
        finally:
            child.kill()
            child.join()


def _receive(receiver: "Connection") -> tuple[list[Any], Exception | None]:
    try:
        return receiver.recv()  # type: ignore[no-any-return]
    except (EOFError, OSError) as error:
        raise _workers.worker_killed() from error


def _send(parts: Sequence[Iterable[T]], receiver: "Connection", sender: "Connection") -> None:
    receiver.close()  # so that sending fails once the parent has died
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(BrokenPipeError):
        for part in parts:
            for batch in _batches(iter(part)):
                sender.send(batch)


def _batches(items: Iterator[T]) -> Iterator[tuple[list[T], Exception | None]]:
    """The last one comes with what ended the items."""
    end = None
    while not end:
        batch: list[T] = []
        try:
            while len(batch) < _BATCH:
                batch.append(next(items))
        except Exception as error:
            end = error
        yield batch, end
