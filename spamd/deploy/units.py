"""The units of systemd/, fitted to a site: its program, its user, and the holes that its paths need in the sandbox."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

import spamd
from spamd.config.load import DEFAULT_FILE, SERVICE_STATE_DIR
from spamd.deploy import shipped
from spamd.deploy.site import SERVICE_USER, Site
from spamd.errors import UsageError
from spamd.store.embedded import EmbeddedServer

UNITS = ("spamd-relay.service", "spamd-relay-backup.service", "spamd-relay-backup.timer")
SYSUSERS = "spamd-relay.sysusers"
SHIPPED_PROGRAM = "/opt/spamd-relay/bin/spamd"
FIRST_UNPRIVILEGED_PORT = 1024

_HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")  # by ProtectHome and PrivateTmp


def units(site: Site) -> dict[str, str]:
    """By file name. Raises UsageError for a path that a unit can't hold."""
    names = [*UNITS, SYSUSERS] if site.user == SERVICE_USER else UNITS
    texts = {name: shipped(f"systemd/{name}").read_text() for name in names}
    return {name: _fitted(text, site) if name.endswith(".service") else text for name, text in texts.items()}


def _fitted(text: str, site: Site) -> str:
    config = site.config
    program = (Path(site.program[0]).resolve(),) if len(site.program) == 1 else site.program  # pipx links to it
    changes = {
        SHIPPED_PROGRAM: _words(program),
        str(DEFAULT_FILE): _words([site.file]),
        f"User={SERVICE_USER}\n": f"User={site.user}\n",
        "StateDirectoryMode=0700\n": f"StateDirectoryMode=0700\n{_mounts(site)}",
    }
    if config.state_dir != SERVICE_STATE_DIR:
        changes |= {"StateDirectory=spamd-relay\n": "", "StateDirectory=spamd-relay ": "StateDirectory="}
    if site.user != SERVICE_USER:
        changes["RemoveIPC=yes\n"] = ""  # it would take those of the user's other programs too
    if not config.redis.url and not EmbeddedServer(config.state_dir).socket_path.is_relative_to(config.state_dir):
        changes["PrivateTmp=yes\n"] = "ReadWritePaths=/tmp\n"  # the socket is there, and commands must reach it
    addresses = (config.smtp.listen, config.web.listen, config.spamc.listen)
    if all(address.port >= FIRST_UNPRIVILEGED_PORT for address in addresses if address):
        changes |= {
            "# Port 25 without root.\nAmbientCapabilities=CAP_NET_BIND_SERVICE\n": (
                "# For a port below 1024, set both of these to CAP_NET_BIND_SERVICE.\nAmbientCapabilities=\n"
            ),
            "CapabilityBoundingSet=CAP_NET_BIND_SERVICE": "CapabilityBoundingSet=",
        }
    return re.sub("|".join(map(re.escape, changes)), lambda found: changes[found[0]], text)


def _mounts(site: Site) -> str:
    writable = [folder for folder in site.writable if folder != SERVICE_STATE_DIR]
    needed = {site.folder, Path(sys.prefix), Path(sys.base_prefix), Path(spamd.__file__).parents[1]}
    needed |= {Path(sys.executable).resolve().parents[1]}
    for block in site.config.imap:
        needed |= {path for path in (block.accounts_file, block.password_file and block.password_file.path) if path}
    readable: list[Path] = []
    for path in sorted(needed):  # a folder sorts before what is in it
        if any(map(path.is_relative_to, _HIDDEN)) and not any(map(path.is_relative_to, readable + writable)):
            readable.append(path)
    lines = [f"BindPaths={_words([path])}\n" for path in writable]
    return "".join(lines + [f"BindReadOnlyPaths={_words([path])}\n" for path in readable])


def _words(words: Iterable[object]) -> str:
    written = []
    for word in map(str, words):
        if not word.isprintable() or re.search(r"""["'\\$:]""", word):
            raise UsageError(f"{word!r} can't stand in a systemd unit; choose a path with none of \" ' \\ $ :")
        written.append(f'"{word}"' if " " in word else word)
    return " ".join(written).replace("%", "%%")
