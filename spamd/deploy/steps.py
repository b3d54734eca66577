"""What the admin does after `init`, which itself changes nothing outside its folder."""

import os
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from spamd.config.load import DEFAULT_FILE, SERVICE_STATE_DIR
from spamd.deploy import snippets
from spamd.deploy.servers import SIEVE_SCRIPT
from spamd.deploy.site import SERVICE_USER, Site
from spamd.deploy.units import SYSUSERS, UNITS


class Step(NamedTuple):
    text: str
    commands: list[str]


def steps(site: Site, files: Collection[str]) -> list[Step]:
    """`files` are the names of those beside the configuration."""
    start, connect = _start(site), list(_connect(site, files))
    # In front, Postfix must first give up port 25. Elsewhere it must not send to a spamd that is not there yet.
    middle = [*connect, start] if site.config.smtp.position == "front" else [start, *connect]
    return [
        *_passwords(site),
        *_master_users(site),
        *middle,
        *_sieve(site),
        Step(
            "Teach it at least 25 messages of each kind" + (", or wait for IMAP to:" if site.config.imap else ":"),
            [_spamd(site, "train", "--spam", "PATH", "--ham", "PATH")],
        ),
        Step(f"Check it all, then open http://{site.config.web.listen}/", [_spamd(site, "doctor")]),
    ]


def _passwords(site: Site) -> Iterator[Step]:
    for block in site.config.imap:
        if block.password_file and not block.password_file.path.exists():
            store = shlex.join(["install", "-D", "-m", "600", "/dev/stdin", str(block.password_file.path)])
            yield Step(f"Store the IMAP password of {block.user}:", [f"systemd-ask-password | {store}"])


def _master_users(site: Site) -> Iterator[Step]:
    for block in site.config.imap:
        if not block.accounts_file:
            continue
        if not os.path.exists(block.accounts_file):  # noqa: PTH110  (Path raises where it may not look)
            example = f"doveadm user '*' > {shlex.quote(str(block.accounts_file))}"
            yield Step(f"List the accounts in {block.accounts_file}, one login a line:", [f"# all of them: {example}"])
        store = _as_root(site, "install", "-m", "640", "-g", "dovecot", "/dev/stdin", "/etc/dovecot/spamd-master")
        commands = [
            f'hash=$({_as_root(site, "doveadm", "pw")}) && echo {shlex.quote(block.user)}:"$hash" | {store}',
            _as_root(site, "cp", site.folder / snippets.MASTER, "/etc/dovecot/conf.d/"),
            _as_root(site, "doveadm", "reload"),
        ]
        yield Step(f"Make {block.user} a master user of Dovecot, with that IMAP password:", commands)


def _sieve(site: Site) -> Iterator[Step]:
    unasked = f"# first: if `doveconf -n` shows a sieve_before, number the one in {snippets.DOVECOT}, as it explains"
    commands = [
        *([] if site.sieve_before else [unasked]),
        _as_root(site, "cp", site.folder / snippets.SIEVE, "/etc/dovecot/"),
        _as_root(site, "sievec", SIEVE_SCRIPT),
        _as_root(site, "cp", site.folder / snippets.DOVECOT, "/etc/dovecot/conf.d/"),
        _as_root(site, "doveadm", "reload"),
    ]
    yield Step("Have Dovecot file spam in Junk (it needs dovecot-sieve):", commands)
    if site.config.imap:
        text = f"With that rule in place, set sieve_files_spam = true under [[imap]] in {site.file}, then:"
        yield Step(text, [_as_root(site, "systemctl", "restart", UNITS[0])])


def _start(site: Site) -> Step:
    commands = []
    if site.user == SERVICE_USER:
        commands += [
            _as_root(site, "install", "-D", "-m", "644", site.folder / SYSUSERS, "/etc/sysusers.d/spamd-relay.conf"),
            _as_root(site, "systemd-sysusers"),
        ]
    for folder in site.writable:
        if folder != SERVICE_STATE_DIR and not folder.exists():
            owner = ["-o", site.user] if site.user == SERVICE_USER else []
            commands.append(shlex.join(["install", "-d", "-m", "700", *owner, str(folder)]))
        elif folder != SERVICE_STATE_DIR and site.user == SERVICE_USER:
            commands.append(f"# make sure that {site.user} owns {folder}")
    commands += [_as_root(site, "cp", site.folder / name, "/etc/systemd/system/") for name in UNITS]
    commands += [
        _as_root(site, "systemctl", "daemon-reload"),
        _as_root(site, "systemctl", "enable", "--now", UNITS[0], UNITS[2]),
    ]
    if site.user != SERVICE_USER:
        commands.append(f"# or, to try it in this terminal: {_spamd(site, 'serve')}")
    return Step("Start spamd, and its daily backup:", commands)


def _connect(site: Site, files: Collection[str]) -> Iterator[Step]:
    smtp, folder = site.config.smtp, site.folder
    if snippets.POSTFIX in files:
        commands = [_as_root(site, "sh", folder / snippets.POSTFIX), _as_root(site, "postfix", "reload")]
        yield Step("Read the lines that this script gives Postfix, then run it:", commands)
    elif smtp.position == "front":
        yield Step(f"Free port {smtp.listen.port}, and let {smtp.next_hop} take XCLIENT from this machine.", [])
    elif not site.config.spamc.listen:
        yield Step(f"Have your mail server send to {smtp.listen}. Filtered mail goes to {smtp.next_hop}.", [])
    if snippets.EXIM_MAIN in files:
        lines = [
            f"# Exim, in the main section:  .include {folder / snippets.EXIM_MAIN}",
            f"# Exim, in the DATA ACL:      .include {folder / snippets.EXIM_ACL}",
            f"# procmail:                   INCLUDERC={folder / snippets.PROCMAIL}",
        ]
        yield Step(f"Point your spamc client at {site.config.spamc.listen}:", lines)
    elif site.config.spamc.listen:
        yield Step(f"Point your spamc clients at {site.config.spamc.listen}; list them in smtp.trusted_networks.", [])


def _as_root(site: Site, *words: str | Path) -> str:
    return ("" if site.user == SERVICE_USER else "sudo ") + shlex.join(map(str, words))


def _spamd(site: Site, command: str, *arguments: str) -> str:
    named = [] if site.file == DEFAULT_FILE else ["--config", str(site.file)]
    return shlex.join([*site.program, command, *named, *arguments])
