"""`spamd doctor`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from os.path import isfile
from pathlib import Path

from spamd.cli.options import sources_of
from spamd.cli.output import counted
from spamd.config import Config
from spamd.config.load import Sources, users_file
from spamd.daemon.start import load_for_serving
from spamd.deploy.servers import postfix_sends_to
from spamd.errors import SpamdError
from spamd.features import Extractor
from spamd.health import Finding, Part
from spamd.imap import probe as imap_probe
from spamd.logs import printable
from spamd.smtp import probe as smtp_probe
from spamd.store import checks, imap_state
from spamd.store.connection import connect
from spamd.store.ledger import StoredLedger
from spamd.store.mirror import Mirror
from spamd.web.guard import read_password

SYSTEM_FOLDER = Path("/etc")  # a configuration elsewhere is a trial, which Postfix need not know of
_MARKS = {"ok": "ok", "warning": "warning", "failure": "FAILED"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "It delivers no mail and changes no mailbox. The exit code is 1 if a check fails."


def _configuration(sources: Sources) -> Iterator[Finding]:
    if sources.file:
        yield Finding("configuration", "ok", f"{sources.file} is valid")
    elif isfile(own := users_file()):  # noqa: PTH113  (Path raises where it may not look)
        text = f"{own} is not read unless it is named, so this checks the defaults"
        yield Finding("configuration", "warning", text, f"give every command --config {own}")
    else:
        yield Finding("configuration", "ok", "there is no configuration file, so the defaults apply")


def _relay(config: Config, sources: Sources) -> Iterator[Finding]:
    yield smtp_probe.relay_finding(config)
    is_installed = sources.file and sources.file.absolute().is_relative_to(SYSTEM_FOLDER)
    is_behind_postfix = config.smtp.position != "front" and not config.spamc.listen
    if is_installed and is_behind_postfix and postfix_sends_to(config.smtp.listen.port) is False:
        text = f"nothing in Postfix's main.cf or master.cf sends to {config.smtp.listen}, so its mail goes unfiltered"
        yield Finding("relay", "warning", text, "run the postfix.sh that `spamd init` wrote, then `postfix reload`")


def _store(config: Config) -> Iterator[Finding]:
    with connect(config) as connection:
        state, finding = checks.state_of(connection, Mirror(connection))
        yield finding
        if state == "unreachable":
            return
        yield from checks.examine_settings(connection)
        model, _ = StoredLedger(connection, config.learning.ledger_size).read()
        yield model.finding()
        # Our own login may work where the daemon's fails: root can read files that the service can't.
        for found in imap_state.findings(imap_state.accounts(connection)):
            if found.level == "failure":
                yield replace(found, text=f"in the running daemon, {found.text}")


def run(arguments: Namespace) -> int:
    sources = sources_of(arguments)
    config = load_for_serving(sources)
    Extractor(config.features)  # reads the lexicon
    if config.web.password_file:
        read_password(config.web.password_file)
    examinations: list[tuple[Part, Callable[[Config], Iterable[Finding]]]] = [
        ("configuration", lambda _: _configuration(sources)),
        ("relay", lambda _: _relay(config, sources)),
        ("redis", _store),
        ("next hop", smtp_probe.examine),
        ("imap", imap_probe.examine),
    ]
    levels: Counter[str] = Counter()
    for part, examine in examinations:
        try:
            for finding in examine(config):
                levels[_show(finding)] += 1
        except SpamdError as error:
            levels[_show(Finding.of_error(part, error))] += 1
    troubles = [counted(levels[level], level) for level in ("failure", "warning") if levels[level]]
    print(f"\n{' and '.join(troubles) or 'All is well'}.")
    return 1 if levels["failure"] else 0


def _show(finding: Finding) -> str:
    print(printable(f"{_MARKS[finding.level]:<8} {finding.part:<14} {finding.text}"), flush=True)
    if finding.fix:
        print(printable(f"{'':<8} {'':<14} fix: {finding.fix}"))
    return finding.level
