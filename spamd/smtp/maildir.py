"""A Maildir as the next hop: one mailbox for every recipient, with spam in `.Junk`. The 250 comes after fsync."""

import asyncio
import errno
import os
import secrets
import time
from collections.abc import Iterable
from pathlib import Path

from spamd.smtp.client import HopTrouble
from spamd.smtp.envelope import Party
from spamd.smtp.hop import ALL_EXTENSIONS, reported
from spamd.smtp.origin import Origin
from spamd.smtp.reply import LOCAL_TROUBLE, NO_ROOM, OK, Reply

NOT_SET_UP = Reply(451, "4.3.5 spamd has no next hop; set smtp.next_hop")


class MaildirHop:
    extensions: tuple[str, ...] = ALL_EXTENSIONS
    size_limit = 0
    takes_one_recipient = False

    def __init__(self, path: Path, is_fallback: bool) -> None:
        self.path, self._is_fallback = path, is_fallback

    async def learn_extensions(self) -> None:
        pass

    def begin(self, origin: Origin, is_forwarded: bool) -> "MaildirTransaction":
        # XFORWARD comes from a real mail server, whose queue must not drain into a Maildir that nobody asked for.
        return MaildirTransaction(self, NOT_SET_UP if is_forwarded and self._is_fallback else OK)

    def part_with(self, origin: Origin) -> None:
        pass

    def close(self) -> None:
        pass

    def make(self) -> None:
        """Raises HopTrouble."""
        try:
            for folder in (self.path, self.path / ".Junk"):
                for part in ("tmp", "new", "cur"):
                    _make_folder(folder / part)
            (self.path / ".Junk/maildirfolder").touch(0o600)
        except OSError as error:
            raise self.trouble(error) from None

    def store(self, blocks: Iterable[bytes], is_spam: bool) -> str:
        """Blocks until the message is on disk, and gives its name. Raises HopTrouble."""
        folder, now = self.path / ".Junk" if is_spam else self.path, time.time()
        name = f"{int(now)}.M{int(now % 1 * 1e6):06}R{secrets.token_hex(8)}.spamd"
        draft = folder / "tmp" / name
        if not (draft.parent.is_dir() and (folder / "new").is_dir()):
            self.make()
        try:
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                try:
                    file.writelines(blocks)
                    file.flush()
                    os.fsync(file.fileno())
                    draft.rename(folder / "new" / name)
                except OSError:
                    draft.unlink()
                    raise
            _sync(folder / "new")
        except OSError as error:
            raise self.trouble(error) from None
        return name

    def trouble(self, error: OSError) -> HopTrouble:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "make room on its disk" if is_full else "let this user write there, or correct smtp.next_hop"
        problem = f"the next hop, the Maildir {self.path}, can't be written ({error.strerror})"
        return HopTrouble("maildir", f"{problem}; {fix}", NO_ROOM if is_full else LOCAL_TROUBLE)


class MaildirTransaction:
    def __init__(self, maildir: MaildirHop, welcome: Reply) -> None:
        self._maildir, self._welcome = maildir, welcome

    async def propose(self, parties: list[Party], data_follows: bool) -> list[Reply]:
        return [self._welcome] * len(parties)

    async def deliver(self, blocks: Iterable[bytes], is_spam: bool) -> Reply:
        try:
            return Reply(250, f"2.0.0 Stored as {await asyncio.to_thread(self._maildir.store, blocks, is_spam)}")
        except HopTrouble as trouble:
            return reported(trouble)

    def close(self) -> None:
        pass


def _make_folder(path: Path) -> None:
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        _sync(path.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
