"""`spamd init`."""

import os
import socket
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from spamd.cli.options import sources_of
from spamd.cli.output import say
from spamd.config import Config, reference
from spamd.config.load import DEFAULT_FILE, SERVICE_STATE_DIR, Sources, load, users_file
from spamd.config.smtp import NextHop, Smtp
from spamd.config.values import is_loopback
from spamd.deploy.servers import free_sieve_before
from spamd.deploy.site import SERVICE_USER, Site, service_user, this_program
from spamd.deploy.snippets import snippets
from spamd.deploy.steps import steps
from spamd.deploy.units import units
from spamd.errors import SpamdError, UsageError

POSITIONS = {
    "after-queue": "behind Postfix's queue: it tags spam, and never refuses mail",
    "before-queue": "before Postfix's queue: it can also refuse the worst spam",
    "front": "on port 25, ahead of any mail server",
    "spamc": "beside Exim, procmail or another client of SpamAssassin",
}
NEXT_HOP = str(reference.EXAMPLE["smtp.next_hop"])
SPAMC = "127.0.0.1:7830"


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "At a terminal, and without --position, it asks questions. --config is the file to write: by default "
        f"{DEFAULT_FILE} for root, else ~/.config/spamd-relay/config.toml. All other files go beside it."
    )
    add = parser.add_argument
    add("--position", choices=POSITIONS, type=str.lower, help="where spamd sits; default after-queue")
    add("--listen", metavar="HOST:PORT", help=f"where the relay listens; default {Smtp().listen}, in front port 25")
    add("--next-hop", metavar="URL", help=f"where filtered mail goes; default {NEXT_HOP}")
    add("--domain", dest="domains", metavar="DOMAIN", nargs="+", action="extend", help="your domains, for front")
    add("--reject", action="store_true", help="refuse the worst spam; for before-queue and front")
    add("--web", metavar="HOST:PORT", help="where the dashboard listens")
    add("--spamc", metavar="HOST:PORT", help=f"where spamc clients connect; in that position, by default {SPAMC}")
    add("--imap-host", metavar="HOST", help="an IMAP server whose folders are learned from")
    add("--imap-user", metavar="LOGIN", help="its login, or with --imap-accounts its master user")
    add("--imap-accounts", metavar="FILE", help="the accounts that the master user opens, one a line")
    add("--force", action="store_true", help="replace files that exist")


def run(arguments: Namespace) -> int:
    user, asks = service_user(), sys.stdin.isatty() and not arguments.position
    file = _absolute(arguments.config or (DEFAULT_FILE if user == SERVICE_USER else users_file()))
    if file.is_dir():
        raise UsageError(f"{file} is a folder; name the file to write, as in {file / 'config.toml'}")
    if not arguments.force:
        _get_consent([file], asks)
    if asks:
        _interview(arguments)
    settings = _settings(arguments, file, user)
    text = reference.example(settings)
    site = Site(file, _checked(text), user, this_program(), free_sieve_before())
    beside = snippets(site) | units(site)
    files = {file: text} | {site.folder / name: text for name, text in beside.items()}
    if not arguments.force:
        _get_consent(list(files)[1:], asks)
    _write(files)
    print("Written:", *(f"  {path}" for path in files), "\nNext:", sep="\n")
    for number, step in enumerate(steps(site, beside), 1):
        print(f"\n{number}. {step.text}", *(f"     {command}" for command in step.commands), sep="\n")
    return 0


def _absolute(path: str | Path) -> Path:
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def _ask(question: str, default: str = "", parse: Callable[[str], Any] = str) -> Any:
    while True:
        print(f"{question}{f' [{default}]' if default else ''} ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            raise UsageError("no answer came, so nothing was written; answer, or give --position and other flags")
        try:
            return parse(line.strip() or default)
        except ValueError as error:
            say(f"  {error}")


def _is_yes(answer: str) -> bool:
    if answer.lower() not in ("y", "yes", "n", "no"):
        raise ValueError("answer yes or no")
    return answer.lower().startswith("y")


def _position(answer: str) -> str:
    for number, name in enumerate(POSITIONS, 1):
        if answer.lower() in (name, str(number)):
            return name
    raise ValueError(f"answer with a number from 1 to {len(POSITIONS)}")


def _domains(answer: str) -> tuple[str, ...]:
    return Smtp(position="front", domains=tuple(answer.replace(",", " ").split())).domains


def _interview(arguments: Namespace) -> None:
    """Fills in what no flag has said."""
    for number, (name, meaning) in enumerate(POSITIONS.items(), 1):
        say(f"  {number}. {name:<13} {meaning}")
    position = arguments.position = _ask("Where does spamd sit?", "1", _position)
    if position != "spamc" and not arguments.next_hop:
        arguments.next_hop = str(
            _ask("Where does filtered mail go? The default suits Postfix.", NEXT_HOP, NextHop.parse)
        )
    if position == "front" and not arguments.domains:
        arguments.domains = _ask("Which domains do you take mail for?", parse=_domains)
    if position in ("before-queue", "front") and not arguments.reject:
        arguments.reject = _ask("Refuse the worst spam, in place of tagging it?", "no", _is_yes)
    if not arguments.imap_host:
        arguments.imap_host = _ask("Which IMAP server has the Junk folders to learn from? Enter skips this.")
    while arguments.imap_host and not arguments.imap_user:
        arguments.imap_user = _ask("Which login?")


def _settings(arguments: Namespace, file: Path, user: str) -> dict[str, object]:
    flags = sources_of(arguments).flags
    state = arguments.state_dir or (SERVICE_STATE_DIR if user == SERVICE_USER else load(Sources()).state_dir)
    settings: dict[str, object] = {"smtp.position": arguments.position or "after-queue", "smtp.next_hop": NEXT_HOP}
    if arguments.position == "spamc":
        settings = {"spamc.listen": SPAMC, "smtp.next_hop": f"maildir://{_absolute(state)}/Maildir"}
    elif arguments.position == "front":
        settings["smtp.listen"] = "[::]:25" if socket.has_dualstack_ipv6() else "0.0.0.0:25"
    settings |= {key: value for key, (_, value) in flags.items()} | {"state_dir": _absolute(state)}
    domains = [name for names in arguments.domains or () for name in names.replace(",", " ").split()]
    given = {"smtp.domains": domains, "policy.reject": arguments.reject, "spamc.listen": arguments.spamc}
    if arguments.imap_host or arguments.imap_user or arguments.imap_accounts:
        if not (arguments.imap_host and arguments.imap_user):
            raise UsageError("learning from IMAP needs a server and a login; give --imap-host and --imap-user")
        given |= {
            "imap.host": arguments.imap_host,
            "imap.security": "none" if is_loopback(arguments.imap_host) else "tls",  # no certificate names loopback
            "imap.user": arguments.imap_user,
            "imap.password_file": "credential:imap" if user == SERVICE_USER else file.with_name("imap-password"),
            "imap.accounts_file": arguments.imap_accounts and _absolute(arguments.imap_accounts),
        }
    if arguments.position == "front" and not domains:
        raise UsageError("the front position needs your domains; give them, as in --domain example.org")
    return settings | {key: value for key, value in given.items() if value}


def _checked(text: str) -> Config:
    """The configuration as `serve` would read it."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", errors="surrogateescape") as draft:
        print(text, file=draft, flush=True)
        try:
            config = load(Sources(Path(draft.name)), environment={})
        except UsageError as error:
            raise UsageError(str(error).removeprefix(f"{draft.name}: ")) from None
    url = urlsplit(config.redis.url or "")
    if url.password or "password=" in url.query:
        raise UsageError("every user can read the configuration; leave the password out, then set redis.password_file")
    return config


def _get_consent(paths: Iterable[Path], asks: bool) -> None:
    if existing := ", ".join(str(path) for path in paths if os.path.lexists(path)):  # noqa: SIM102
        if not (asks and _ask(f"Replace {existing}?", "no", _is_yes)):
            raise UsageError(f"this would replace {existing}; add --force, or name another place with --config")


def _write(files: dict[Path, str]) -> None:
    os.umask(0o022)  # the service's user must read them, and they hold no secret
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise SpamdError(f"{error.filename}: {error.strerror}; use sudo, or name another place with --config") from None
