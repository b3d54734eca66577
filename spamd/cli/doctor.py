"""`spamd doctor`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from spamd.cli.options import sources_of
from spamd.cli.output import counted
from spamd.config import Config
from spamd.daemon.start import load_for_serving
from spamd.errors import SpamdError
from spamd.features import Extractor
from spamd.health import Finding, Part
from spamd.imap import probe as imap_probe
from spamd.logs import printable
from spamd.smtp import probe as smtp_probe
from spamd.store import checks
from spamd.store.connection import connect
from spamd.store.ledger import StoredLedger
from spamd.store.mirror import Mirror
from spamd.web.guard import read_password

_MARKS = {"ok": "ok", "warning": "warning", "failure": "FAILED"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "It delivers no mail and changes no mailbox. The exit code is 1 if a check fails."


def _store(config: Config) -> Iterator[Finding]:
    with connect(config) as connection:
        state, finding = checks.state_of(connection, Mirror(connection))
        yield finding
        if state == "unreachable":
            return
        yield from checks.examine_settings(connection)
        model, _ = StoredLedger(connection, config.learning.ledger_size).read()
        yield model.finding()


def run(arguments: Namespace) -> int:
    sources = sources_of(arguments)
    config = load_for_serving(sources)
    Extractor(config.features)  # reads the lexicon
    if config.web.password_file:
        read_password(config.web.password_file)
    valid = f"{sources.file} is valid" if sources.file else "there is no configuration file, so the defaults apply"
    examinations: list[tuple[Part, Callable[[Config], Iterable[Finding]]]] = [
        ("configuration", lambda _: [Finding("configuration", "ok", valid)]),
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
