"""Fetches messages in bounded pieces, and gets past one on which the server always fails."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from spamd.imap.folders import readable
from spamd.imap.session import Session
from spamd.imap.trouble import CONNECTION_ERRORS

ATTEMPTS = 4  # at one message. Dovecot hangs up on a file that it can't read, which would block the account for ever.

log = logging.getLogger(__name__)


class Fetcher:
    """For one account; it outlives the sessions."""

    def __init__(self, account: str) -> None:
        self._account = account
        self._failures: Counter[tuple[str, int, int]] = Counter()

    def fetch(
        self, session: Session, folder: str, validity: int, uids: Iterable[int], items: Sequence[str], at_once: int
    ) -> Iterator[tuple[int, dict[bytes, Any]]]:
        """Leaves out what has gone. Messages of a piece that failed before are asked for one by one."""
        uids = sorted(uids)
        if not uids or session.examine(folder) != validity:
            return
        failures = {uid: self._failures[folder, validity, uid] for uid in uids}
        sound = [uid for uid in uids if not failures[uid]]
        pieces = [[uid] for uid in uids if 0 < failures[uid] < ATTEMPTS]
        for piece in pieces + [sound[at : at + at_once] for at in range(0, len(sound), at_once)]:
            try:
                answers = session.fetch(piece, items)
            except CONNECTION_ERRORS:
                self._failures.update((folder, validity, uid) for uid in piece)
                if failures[piece[0]] + 1 == ATTEMPTS:
                    where = f"UID {piece[0]} in {readable(folder)} of {self._account}"
                    log.warning("the IMAP server fails on the message with %s, so it is skipped", where)
                raise
            yield from answers.items()

    def reset(self) -> None:
        """Once all is read. Not before: a message that was cleared would be put back beside the one that fails."""
        self._failures.clear()
