"""The connections to one server. Each is a thread, so there can never be more than the limit."""

import threading
import time

from spamd.imap.watcher import Watcher

FULL_SHARES = 3  # a first sync of any number of accounts is about as large as that of this many,
LEAST_SHARE = 25  # but each gives this many messages of a class


class Pool:
    def __init__(self, most: int) -> None:
        self._most = most
        self._watchers: list[Watcher] = []
        self._busy: set[Watcher] = set()
        self._threads: list[threading.Thread] = []
        self._change = threading.Condition()
        self._is_stopping = False

    def assign(self, watchers: list[Watcher]) -> None:
        """If there are too many for a connection each, the first keep half of them and the others take turns."""
        holders = len(watchers) if len(watchers) <= self._most else self._most // 2
        with self._change:
            for watcher in set(self._watchers) - set(watchers):
                watcher.dismiss()
            for place, watcher in enumerate(watchers):
                full = watcher.account.block.first_sync_messages
                watcher.share = min(full, max(full * FULL_SHARES // len(watchers), LEAST_SHARE))
                if place < holders and not watcher.holds:
                    watcher.due = 0.0
                watcher.holds = place < holders
            self._watchers = watchers
            while len(self._threads) < min(self._most, len(watchers)):
                self._threads.append(threading.Thread(target=self._work, name="imap", daemon=True))
                self._threads[-1].start()
            self._change.notify_all()

    def stop(self, deadline: float) -> None:
        """A thread that is still connecting is left behind; it will teach nothing."""
        self._is_stopping = True
        self.assign([])
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def _work(self) -> None:
        while watcher := self._next():
            watcher.visit()
            with self._change:
                self._busy.remove(watcher)
                self._change.notify()

    def _next(self) -> Watcher | None:
        with self._change:
            while not self._is_stopping:
                waiting = (watcher for watcher in self._watchers if watcher not in self._busy)
                first = min(waiting, key=lambda watcher: watcher.due, default=None)
                if first and first.due <= time.monotonic():
                    self._busy.add(first)
                    self._change.notify()  # someone else must now wait for the next
                    return first
                self._change.wait(first.due - time.monotonic() if first else None)
        return None
