"""What must happen before the daemon's other modules are imported: its ports are taken, and its metrics get a home.

prometheus-client decides at import whether values are shared between processes.
"""

import errno
import os
import resource
import shutil
import socket
import time
from contextlib import suppress
from pathlib import Path

from spamd import logs
from spamd.config import Config
from spamd.config.load import Sources, load
from spamd.config.values import Address
from spamd.errors import SpamdError, UsageError

BACKLOG = 4096
PORT_PATIENCE = 1.0  # seconds for the workers of a killed daemon to notice, and let go of the port
MOST_FILES = 1 << 16  # a message in flight takes up to three; the usual soft limit of 1,024 is too few


def load_for_serving(sources: Sources) -> Config:
    config = load(sources)
    if sources.file and config.smtp.next_hop is None:
        raise UsageError(f'{sources.file}: smtp.next_hop is missing; add it, as in next_hop = "smtp://127.0.0.1:10026"')
    return config


def serve(sources: Sources) -> None:
    """Runs until SIGTERM or SIGINT."""
    config = load_for_serving(sources)
    logs.set_up(config.log.format, config.log.level)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MOST_FILES)), hard))
    addresses = {"smtp": config.smtp.listen, "web": config.web.listen, "spamc": config.spamc.listen}
    sockets = {door: _listen(door, address) for door, address in addresses.items() if address}
    # Named for the port, which only one daemon can hold: so what a killed one left there is safe to clear.
    home = Path(os.environ.get("RUNTIME_DIRECTORY") or config.state_dir)
    folder = home / f"metrics-{address_of(sockets['smtp'])}"
    shutil.rmtree(folder, ignore_errors=True)
    try:
        config.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700)
    except OSError as error:
        raise SpamdError(f"{error.filename}: {error.strerror}; name a folder of yours with --state-dir") from None
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
    try:
        from spamd.daemon.parent import Parent

        Parent(sources, config, sockets).run()
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def address_of(listener: socket.socket) -> Address:
    return Address(*listener.getsockname()[:2])


def _listen(door: str, address: Address) -> socket.socket:
    deadline = time.monotonic() + PORT_PATIENCE
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    while True:
        try:
            return socket.create_server(address, family=family, backlog=BACKLOG, dualstack_ipv6=address.host == "::")
        except (OSError, ValueError) as error:
            number = getattr(error, "errno", None)
            if number == errno.EADDRINUSE and time.monotonic() < deadline:
                time.sleep(0.05)
                continue
            key = f"{door}.listen" + {"smtp": " or --listen", "web": " or --web"}.get(door, "")
            causes: dict[int | None, str] = {
                errno.EADDRINUSE: f"the port is in use; stop what holds it, or choose another with {key}",
                errno.EACCES: f"only root may use that port; use the systemd unit, or a port above 1023 in {key}",
            }
            cause = causes.get(number, f"it is not an address of this machine; correct {key}")
            raise SpamdError(f"can't listen on {address}: {cause}") from None
