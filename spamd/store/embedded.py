"""The Redis that spamd runs for itself, on a private Unix socket. If it can't be started, that is a StoreError.

Two servers would happily start on one folder and spoil each other's files, so three `flock`s order things:

- `server.lock` is taken before the server is spawned, and inherited by it: held exactly as long as it lives;
- `users.lock` is shared by all who use the server. The last one out stops it. After `kill -9` nobody does, and
  the next command adopts it;
- `gate.lock` lets one process at a time come or go, so that nobody joins a server that is being stopped.
"""

import fcntl
import os
import re
import shutil
import socket
import subprocess
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from spamd.errors import StoreError
from spamd.store.program import find_program

PATIENCE = 60.0  # seconds for the server to load its data, or to stop
LONGEST_SOCKET_PATH = 100  # sun_path holds 104 to 108 bytes
_OPTIONS = {
    "port": "0",
    "unixsocketperm": "600",
    "appendonly": "yes",
    "save": "",
    "auto-aof-rewrite-min-size": "16mb",  # a short file is quick to load, and every command may have to
    "rdbcompression": "no",  # hashed features don't compress
    "loglevel": "warning",
    "pidfile": "pid",
}


class EmbeddedServer:
    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "redis"
        self.socket_path = self.folder / "socket"
        if len(bytes(self.socket_path)) > LONGEST_SOCKET_PATH:
            name = f"spamd-{zlib.crc32(bytes(self.folder.resolve())):08x}"
            self.socket_path = Path("/tmp", name, "socket")
        self._membership: IO[str] | None = None
        self._child: subprocess.Popen[bytes] | None = None

    def ensure_running(self) -> None:
        """Joins the server's users, and starts it unless it lives."""
        self._make_folders()
        with self._gate():
            if not self._membership:
                self._membership = self._open("users.lock")
                fcntl.flock(self._membership, fcntl.LOCK_SH)
            spawned = False

            def answers() -> bool:
                nonlocal spawned
                with self._open("server.lock") as lock:
                    if _try_lock(lock):
                        if spawned:
                            raise StoreError(f"the embedded Redis did not start; see {self.folder / 'log'}")
                        self._spawn(lock)
                        spawned = True
                return self._ask(b"PING").startswith((b"+", b"-MISCONF"))  # not while it loads

            self._wait(answers, "start")

    def revive(self) -> bool:
        """Starts the server again if it has died, and says whether it had."""
        with suppress(FileNotFoundError), self._gate():
            if self._is_alive():
                return False
        self.ensure_running()
        return True

    def leave(self) -> None:
        """Stops the server if nobody else uses it."""
        membership, self._membership = self._membership, None
        if not membership:
            return
        with suppress(FileNotFoundError), membership, self._gate():
            last = _try_lock(membership)
            fcntl.flock(membership, fcntl.LOCK_UN)
            if last and self._is_alive():
                self._compact()
                self._ask(b"SHUTDOWN")  # it syncs its file, then exits
                self._wait(lambda: not self._is_alive(), "stop")
                if self._child:
                    self._child.wait()
                if self.socket_path.parent != self.folder:
                    shutil.rmtree(self.socket_path.parent, ignore_errors=True)

    def _make_folders(self) -> None:
        for folder in (self.folder.parent, self.folder, self.socket_path.parent):
            try:
                with suppress(FileExistsError):
                    folder.mkdir(mode=0o700, parents=True)
                    if owner := self._other_owner():
                        os.chown(folder, *owner, follow_symlinks=False)
            except OSError as error:
                fix = "run this with sudo or as the folder's owner, or name another folder with --state-dir"
                raise StoreError(f"{folder}: {error.strerror}; {fix}") from None
        if (
            self.socket_path.parent != self.folder
            and self.socket_path.parent.lstat().st_uid != self.folder.stat().st_uid
        ):
            raise StoreError(f"{self.socket_path.parent} belongs to another user; choose a shorter --state-dir")

    def _open(self, name: str) -> IO[str]:
        """A file in the folder. Root gives it to the folder's owner, so that `sudo spamd` locks no one out."""
        file = os.fdopen(
            os.open(self.folder / name, os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o600), "a"
        )
        if owner := self._other_owner():
            os.fchown(file.fileno(), *owner)
        return file

    def _other_owner(self) -> tuple[int, int] | None:
        state = self.folder.parent.stat()
        return (state.st_uid, state.st_gid) if os.geteuid() == 0 != state.st_uid else None

    @contextmanager
    def _gate(self) -> Iterator[None]:
        with self._open("gate.lock") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            yield

    def _is_alive(self) -> bool:
        with self._open("server.lock") as lock:
            return not _try_lock(lock)

    def _spawn(self, lock: IO[str]) -> None:
        options = _OPTIONS | {"unixsocket": str(self.socket_path)}
        command = [find_program(), *(word for key, value in options.items() for word in (f"--{key}", value))]
        user, group = self._other_owner() or (None, None)
        with self._open("log") as log:
            log.truncate(0)
            self._child = subprocess.Popen(
                command,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,  # Ctrl-C at one user's terminal must not stop it under the others
                env={"PATH": os.defpath},  # least of all systemd's NOTIFY_SOCKET
                umask=0o077,
                user=user,
                group=group,
                extra_groups=None if user is None else [],
            )

    def _compact(self) -> None:
        """A server that only ever runs for one command would never get to finish shortening its file."""

        def facts() -> dict[bytes, bytes]:
            return dict(re.findall(rb"(\w+):(\d+)\r", self._ask(b"INFO")))

        before = facts()
        if int(before.get(b"aof_current_size", 0)) > 2 * int(before.get(b"used_memory", 0)):
            self._ask(b"BGREWRITEAOF")
            self._wait(lambda: facts().get(b"aof_rewrite_in_progress") != b"1", "shorten its file")

    def _ask(self, command: bytes) -> bytes:
        """The server's reply; empty if it gave none."""
        with socket.socket(socket.AF_UNIX) as line, line.makefile("rb") as replies:
            line.settimeout(PATIENCE)
            try:
                line.connect(str(self.socket_path))
                line.sendall(command + b"\r\n")
                first = replies.readline()
                return replies.read(int(first[1:])) if first.startswith(b"$") else first
            except OSError:
                return b""

    def _wait(self, condition: Callable[[], bool], verb: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                raise StoreError(f"the embedded Redis did not {verb} in {PATIENCE:.0f} s; see {self.folder / 'log'}")
            time.sleep(0.002)


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
