"""How a worker reaches the Teacher. Only the parent holds the ledger, so workers stay small and quick."""

import logging
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection as Pipe
from typing import Any

from spamd.bayes.lesson import Outcome, Report
from spamd.errors import StoreError
from spamd.filter.desk import Learns

log = logging.getLogger(__name__)


class RemoteTeacher:
    """The worker's end. Its calls block, and raise StoreError."""

    def __init__(self, pipe: Pipe) -> None:
        self._pipe, self._lock = pipe, threading.Lock()

    def learn(self, reports: Sequence[Report], stamps: Sequence[str] = ()) -> list[Outcome]:
        return list(self._call("learn", reports, stamps))

    def forget(self, digests: Collection[bytes]) -> int:
        return int(self._call("forget", digests))

    def _call(self, *request: Any) -> Any:
        try:
            with self._lock:
                self._pipe.send(request)
                reply = self._pipe.recv()
        except (OSError, EOFError):
            raise StoreError("spamd is stopping; try again in a moment") from None
        if isinstance(reply, StoreError):
            raise reply
        return reply


def answer(pipe: Pipe, teacher: Learns) -> None:
    """The parent's end. Returns when the worker has gone."""
    with pipe, suppress(OSError, EOFError):
        while True:
            method, *arguments = pipe.recv()
            try:
                reply = getattr(teacher, method)(*arguments)
            except StoreError as error:
                reply = error
            except Exception:
                log.exception("a lesson failed")
                reply = StoreError("the lesson failed; see the log")
            pipe.send(reply)
