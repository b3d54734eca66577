"""What commands tell a person beside their results. It goes to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import tee
from typing import TypeVar

from spamd.errors import SpamdError
from spamd.filter.bulk import map_sources
from spamd.logs import printable
from spamd.mailboxes import Source

T = TypeVar("T")
U = TypeVar("U")


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def progress(items: Iterable[T], doing: str, total: int | None = None) -> Iterable[T]:
    """With a bar on a terminal. It can be gone through as often as `items` can."""
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would be there when the readers are forked
    return tqdm(items, doing, total, unit=" messages", leave=False, disable=None)


class Readable:
    """Lets through the results of the messages that could be read, and names and counts the others."""

    def __init__(self) -> None:
        self.failures = 0

    def only(self, results: Iterable[tuple[Source, T | SpamdError]]) -> Iterator[tuple[Source, T]]:
        for source, result in results:
            if isinstance(result, SpamdError):
                self.failures += 1
                cause = str(result).removeprefix(f"{source.name}: ")
                if sys.stderr.isatty():
                    sys.stderr.write("\r\x1b[K")  # clears a progress bar's line
                say(f"spamd: skipped {source.name}: {cause}")
            else:
                yield source, result

    def labelled(
        self, function: Callable[[bytes], T], labelled: Iterable[tuple[U, Source]]
    ) -> Iterator[tuple[U, T | None]]:
        """Each label with `function` of its message, or with None for a message that could not be read."""
        labels, sources = tee(labelled)
        for (label, _), result in zip(labels, map_sources(function, (source for _, source in sources)), strict=True):
            yield label, next((found for _, found in self.only([result])), None)
