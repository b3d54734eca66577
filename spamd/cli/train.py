"""`spamd train`."""

import os
import pickle
import tempfile
import time
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from spamd import mailboxes
from spamd.bayes.lesson import ADMIN, LABELS, Label, Rank, Report, Vote
from spamd.cli.options import config_of
from spamd.cli.output import Readable, counted, progress, say
from spamd.errors import SpamdError, UsageError
from spamd.filter.scanner import Scanner
from spamd.filter.teacher import Teacher
from spamd.mailboxes import Source
from spamd.store.connection import connect
from spamd.store.mirror import Mirror
from spamd.store.model import summary


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "A PATH is a message, a folder of messages, a Maildir, an mbox (plain or .gz), or - for one on stdin."
    )
    parser.add_argument("--spam", metavar="PATH", nargs="+", action="extend", default=[], help="spam to learn")
    parser.add_argument("--ham", metavar="PATH", nargs="+", action="extend", default=[], help="good mail to learn")
    parser.add_argument("--index", metavar="INDEX", help="a file with one `spam PATH` or `ham PATH` a line")
    parser.add_argument("unlabelled", nargs="*", help=SUPPRESS)


class _Reports:
    """Reports kept on disk while the mail is read: memory stays small, and other writers wait only for the learning."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._labels: dict[bytes, Label] = {}
        self.count = 0
        self.contradicted: set[bytes] = set()  # the digests that came with both labels

    def add(self, report: Report) -> None:
        pickle.dump(report, self._file)
        self.count += 1
        if self._labels.setdefault(report.digest, report.vote.label) != report.vote.label:
            self.contradicted.add(report.digest)

    def __iter__(self) -> Iterator[Report]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self.count))


def _check_labels(arguments: Namespace) -> None:
    for path in arguments.unlabelled:
        raise UsageError(f"{path} has no label; put --spam or --ham before it")
    spam = set(map(os.path.realpath, arguments.spam))
    for path in arguments.ham:
        if os.path.realpath(path) in spam:
            raise UsageError(f"{path} is given as both --spam and --ham; name it once")
        if mailboxes.is_junk_folder(path):
            say(
                f"spamd: warning: --ham {path} names a Junk folder; if the flags are swapped, train again the other way"
            )


def _labelled(arguments: Namespace) -> tuple[Iterable[tuple[Label, Source]], int | None]:
    """The messages, and how many they are where that is known without reading them."""
    if not (arguments.spam or arguments.ham or arguments.index):
        raise UsageError("nothing to learn from; give --spam PATH, --ham PATH or --index INDEX")
    listed = mailboxes.read_index(Path(arguments.index)) if arguments.index else []
    found = {label: mailboxes.find(getattr(arguments, label), label) for label in reversed(LABELS)}
    everything = chain(listed, ((label, source) for label, sources in found.items() for source in sources))
    return everything, None if arguments.spam or arguments.ham else len(listed)


def run(arguments: Namespace) -> int:
    config = config_of(arguments)
    _check_labels(arguments)
    labelled, total = _labelled(arguments)
    readable = Readable()
    with connect(config) as connection, tempfile.TemporaryFile() as file:
        summary(connection)  # an unreachable Redis is better found before the reading than after
        scanner, reports = Scanner(config, Mirror(connection)), _Reports(file)
        vote = Vote(ADMIN, "ham", Rank.PERSON, 0.0)
        results = readable.labelled(partial(scanner.report, vote=vote), labelled)
        for label, report in progress(results, "reading", total):
            if report:
                reports.add(report._replace(vote=vote._replace(label=label, time=time.time())))
        if not reports.count:
            raise SpamdError("no message was found to learn; a PATH is a message, a folder, a Maildir or an mbox")
        learning = progress(reports, "learning", reports.count)
        outcomes = Counter(Teacher(config, connection, scanner).learn(learning))
        model = summary(connection)
    corrected = f" ({outcomes['corrected']:,} of them corrected)" if outcomes["corrected"] else ""
    print(
        f"{outcomes['learned'] + outcomes['corrected']:,} learned{corrected}, "
        f"{outcomes['known'] + outcomes['overruled']:,} already known, {readable.failures:,} unreadable"
    )
    if reports.contradicted:
        say(
            f"spamd: warning: {counted(len(reports.contradicted), 'message')} came as both spam and ham, and the later "
            "label stands; check the paths (--spam takes in every subfolder), and train again"
        )
    say(f"{model.finding()}" + ("; try `spamd scan --explain FILE`" if model.ready else ""))
    return 0
