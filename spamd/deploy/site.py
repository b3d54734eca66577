"""One site's installation, as far as `init` knows it."""

import os
import pwd
import sys
from dataclasses import dataclass
from pathlib import Path

from spamd.config import Config

SERVICE_USER = "spamd-relay"


@dataclass(frozen=True)
class Site:
    file: Path  # the configuration; all other files go beside it
    config: Config
    user: str  # whom the service runs as
    program: tuple[str, ...]  # what starts this spamd
    sieve_before: str | None = None  # Dovecot's first free setting of that name, if it could be asked

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def writable(self) -> list[Path]:
        """The folders that the service writes to."""
        state, hop = self.config.state_dir, self.config.smtp.next_hop
        if hop and hop.scheme == "maildir" and not (maildir := Path(str(hop.place))).is_relative_to(state):
            return [state, maildir]
        return [state]


def service_user() -> str:
    """Root sets up the system's service. Anyone else sets up one of their own, on a model that they can open."""
    return pwd.getpwuid(os.geteuid()).pw_name if os.geteuid() else SERVICE_USER


def this_program() -> tuple[str, ...]:
    script = Path(sys.argv[0])
    return (str(script.absolute()),) if script.name == "spamd" else (sys.executable, "-P", "-m", "spamd")
