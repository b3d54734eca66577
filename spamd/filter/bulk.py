"""Working through many messages on disk: in order, on all cores, in flat memory."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

from spamd.errors import SpamdError
from spamd.mailboxes import Source

T = TypeVar("T")
U = TypeVar("U")
Work = Callable[[list[bytes]], list[T]]  # a result for each message

BATCH, BATCH_BYTES = 50, 1 << 20  # of messages at once: enough to hide the cost of sending them to a process
WORTH_SHARING = 6  # batches; fewer are done before the processes would have started
MOST_PROCESSES = 8  # one reader of results can't keep more busy

_work: Work[Any]  # in a forked process, what it was forked to do


def map_sources(function: Callable[[bytes], T], sources: Iterable[Source]) -> Iterator[tuple[Source, T | SpamdError]]:
    """Each source with `function` of its bytes, or with the SpamdError that reading it or `function` raised."""
    return map_batches(lambda raws: [_attempt(function, raw) for raw in raws], sources)


def map_batches(work: Work[T], sources: Iterable[Source]) -> Iterator[tuple[Source, T | SpamdError]]:
    """The same, for work that is cheaper on several messages at once, and raises nothing."""
    rest = _batches(sources, lambda source: source.content)
    opening = list(islice(rest, WORTH_SHARING))
    batches = chain(opening, rest)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if len(opening) < WORTH_SHARING or cores == 1:
        return (pair for batch in batches for pair in zip(batch, _apply(work, batch), strict=True))
    return _in_processes(work, batches, min(cores, MOST_PROCESSES))


def _batches(items: Iterable[T], content_of: Callable[[T], object]) -> Iterator[list[T]]:
    batch: list[T] = []
    size = 0
    for item in items:
        batch.append(item)
        size += len(content) if isinstance(content := content_of(item), bytes) else 0
        if len(batch) == BATCH or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _attempt(function: Callable[[U], T], argument: U) -> T | SpamdError:
    try:
        return function(argument)
    except SpamdError as error:
        return error


def _apply(work: Work[T], sources: list[Source]) -> list[T | SpamdError]:
    results: list[T | SpamdError] = []
    for raws in _batches((_attempt(Source.read, source) for source in sources), lambda raw: raw):
        done = iter(work([raw for raw in raws if isinstance(raw, bytes)]))
        results += [next(done) if isinstance(raw, bytes) else raw for raw in raws]
    return results


def _in_processes(
    work: Work[T], batches: Iterator[list[Source]], count: int
) -> Iterator[tuple[Source, T | SpamdError]]:
    import multiprocessing
    from concurrent.futures import Future, ProcessPoolExecutor

    waiting: deque[tuple[list[Source], Future[list[T | SpamdError]]]] = deque()
    # Forked, so that the work and the model behind it need no pickling.
    with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _begin, (work,)) as pool:
        while True:
            while len(waiting) < 3 * count and (batch := next(batches, None)):
                waiting.append((batch, pool.submit(_apply_here, batch)))
            if not waiting:
                return
            batch, results = waiting.popleft()
            yield from zip(batch, results.result(), strict=True)


def _begin(work: Work[Any]) -> None:
    import multiprocessing
    import threading

    def end_with_parent() -> None:  # or a killed command would leave processes that hold its locks
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _apply_here(batch: list[Source]) -> list[Any]:
    return _apply(_work, batch)
