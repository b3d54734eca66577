"""What commands tell a person beside their results. It goes to standard error."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from spamd.errors import SpamdError
from spamd.logs import printable
from spamd.mailboxes import Source

T = TypeVar("T")


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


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
