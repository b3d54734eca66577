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

CHUNK = 50  # messages sent to a process at once: enough to hide the cost of sending
WORTH_SHARING = 300  # messages; fewer are done before the processes would have started
MOST_PROCESSES = 8  # one reader of results can't keep more busy

_function: Callable[[bytes], Any]  # in a forked process, what it was forked to do


def map_sources(function: Callable[[bytes], T], sources: Iterable[Source]) -> Iterator[tuple[Source, T | SpamdError]]:
    """Each source with `function` of its bytes, or with the SpamdError that reading it or `function` raised."""
    rest = iter(sources)
    opening = list(islice(rest, WORTH_SHARING))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if len(opening) < WORTH_SHARING or cores == 1:
        return ((source, _apply(function, source)) for source in chain(opening, rest))
    return _in_processes(function, chain(opening, rest), min(cores, MOST_PROCESSES))


def _apply(function: Callable[[bytes], T], source: Source) -> T | SpamdError:
    try:
        return function(source.read())
    except SpamdError as error:
        return error


def _in_processes(
    function: Callable[[bytes], T], sources: Iterator[Source], count: int
) -> Iterator[tuple[Source, T | SpamdError]]:
    import multiprocessing
    from concurrent.futures import Future, ProcessPoolExecutor

    waiting: deque[tuple[list[Source], Future[list[T | SpamdError]]]] = deque()
    # Forked, so that the function and the model behind it need no pickling.
    with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _begin, (function,)) as pool:
        while True:
            while len(waiting) < 3 * count and (chunk := list(islice(sources, CHUNK))):
                waiting.append((chunk, pool.submit(_work, chunk)))
            if not waiting:
                return
            chunk, results = waiting.popleft()
            yield from zip(chunk, results.result(), strict=True)


def _begin(function: Callable[[bytes], Any]) -> None:
    import multiprocessing
    import threading

    def end_with_parent() -> None:  # or a killed command would leave processes that hold its locks
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _work(chunk: list[Source]) -> list[Any]:
    return [_apply(_function, source) for source in chunk]
