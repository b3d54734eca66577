"""Starts the demo, keeps it going, and clears it away. If the daemon fails, that is a SpamdError."""

import os
import random
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from spamd.config import Config
from spamd.config.load import Sources, load
from spamd.config.web import Web
from spamd.demo.past import fill_charts
from spamd.demo.site import Site
from spamd.errors import SpamdError
from spamd.store import recent
from spamd.store.connection import Connection, connect

FIRST_MESSAGES = 120  # sent at once, so that the page opens with something on it
PER_SECOND = 1.5
PATIENCE = 60.0  # seconds for the daemon to start


def run_demo(flags: Mapping[str, tuple[str, str]]) -> None:
    """Until SIGINT, SIGTERM or SIGHUP. `flags` may name the two addresses; no real setting or state is touched."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    with tempfile.TemporaryDirectory(prefix="spamd-demo-") as name:
        file, maildir = Path(name, "config.toml"), Path(name, "Maildir")
        file.write_text(
            f'state_dir = "state"\n[smtp]\nlisten = "127.0.0.1:{_free_port(0)}"\nnext_hop = "{_url(maildir)}"\n'
            f'[web]\nlisten = "127.0.0.1:{_free_port(Web().listen.port)}"\n[log]\nlevel = "warning"\n'
        )
        chosen = {key: (flag, re.sub(":0$", f":{_free_port(0)}", value)) for key, (flag, value) in flags.items()}
        config = load(Sources(file, chosen), environment={})
        with connect(config) as connection:
            site = Site(config, connection, maildir)
            site.train()
            with _daemon(file, config) as check:
                _open(site, config, connection, check)
                print(f"The dashboard is at http://{config.web.listen}/")
                print("The mail and its users are made up, and so are the charts before this minute.")
                print(f"Send your own:  swaks --server {config.smtp.listen} --to sales@example.org")
                print(f"Try a command:  spamd status --config {file}")
                print("Ctrl-C stops the demo and deletes all of it.", flush=True)
                while not stop.wait(random.expovariate(PER_SECOND)):
                    check()
                    site.send()
                    for mail in site.read_mail():
                        move = "into Junk" if mail.label == "spam" else "out of Junk"
                        print(f"{mail.recipient} moved mail from {mail.sender} {move}: learned", flush=True)


def _url(maildir: Path) -> str:
    return "maildir://" + str(maildir).replace("\\", "\\\\").replace('"', '\\"')


def _free_port(wanted: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", wanted)) as listener:
            return int(listener.getsockname()[1])
    except OSError:
        return _free_port(0) if wanted else 0


@contextmanager
def _daemon(file: Path, config: Config) -> Iterator[Callable[[], None]]:
    """Yields a check that it still runs."""
    addresses = ["--listen", str(config.smtp.listen), "--web", str(config.web.listen)]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SPAMD_")}
    log = file.with_name("log")
    with log.open("wb") as stderr:
        command = [sys.executable, "-P", "-m", "spamd", "serve", "--config", str(file), *addresses]
        process = subprocess.Popen(command, stderr=stderr, env=environment, start_new_session=True)

    def check() -> None:
        if process.poll() is not None:
            last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise SpamdError(last_words.removeprefix("spamd: ") if process.returncode > 0 else "the daemon was stopped")

    try:
        _wait(lambda: "listening on" in log.read_text(errors="replace"), check)
        yield check
    finally:
        process.terminate()
        process.wait()


def _open(site: Site, config: Config, connection: Connection, check: Callable[[], None]) -> None:
    for _ in range(FIRST_MESSAGES):
        site.send()
    _wait(lambda: len(list(recent.rows(connection, config.history))) >= FIRST_MESSAGES, check)
    fill_charts(connection, [row for row, _ in recent.rows(connection, config.history)], PER_SECOND)


def _wait(condition: Callable[[], bool], check: Callable[[], None]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        check()
        if time.monotonic() > deadline:
            raise SpamdError("the demo's daemon is too slow to start; try again when the machine is less busy")
        time.sleep(0.05)
