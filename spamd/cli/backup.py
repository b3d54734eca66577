"""`spamd backup`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from spamd.cli.options import config_of
from spamd.errors import SpamdError
from spamd.store import backup
from spamd.store.connection import connect
from spamd.store.ledger import StoredLedger


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="replaced only once the new backup is whole")


def run(arguments: Namespace) -> int:
    config = config_of(arguments)
    with connect(config) as connection:
        model, ledger = StoredLedger(connection, config.learning.ledger_size).read()
    if not model.id and arguments.file.exists():  # a nightly backup of an emptied Redis must not destroy the good one
        raise SpamdError(
            f"{connection.name} holds no model, so {arguments.file} is kept; restore it, or name a new file"
        )
    backup.write(arguments.file, ledger.lessons.values())
    print(f"{model.lessons['ham']:,} ham and {model.lessons['spam']:,} spam lessons written to {arguments.file}")
    return 0
