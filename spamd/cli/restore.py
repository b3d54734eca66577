"""`spamd restore`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from spamd.cli.options import config_of
from spamd.cli.output import counted, say
from spamd.store import backup
from spamd.store.connection import connect
from spamd.store.ledger import StoredLedger
from spamd.store.model import summary


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a file that `spamd backup` wrote")


def run(arguments: Namespace) -> int:
    config, lessons = config_of(arguments), backup.read(arguments.file)
    with connect(config) as connection:
        StoredLedger(connection, config.learning.ledger_size).replace_with(lessons)
        model = summary(connection)
    print(f"{counted(len(lessons), 'lesson')} restored from {arguments.file}")
    say(f"{model.finding()}")
    return 0
