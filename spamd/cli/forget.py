"""`spamd forget`."""

from argparse import ArgumentParser, Namespace

from spamd import mailboxes
from spamd.cli.options import config_of
from spamd.cli.output import Readable, counted
from spamd.errors import SpamdError, UsageError
from spamd.filter.bulk import map_sources
from spamd.filter.scanner import Scanner
from spamd.filter.teacher import Teacher
from spamd.mail.digest import digest
from spamd.store import imap_state
from spamd.store.connection import connect
from spamd.store.mirror import Mirror


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="*", help="a message, folder, Maildir or mbox, or - for stdin")
    parser.add_argument("--account", metavar="NAME", help="undo all that this IMAP account has taught")


def run(arguments: Namespace) -> int:
    if bool(arguments.paths) == bool(arguments.account):
        raise UsageError("say what to forget; give either PATH or --account NAME")
    config, readable = config_of(arguments), Readable()
    digests = {found for _, found in readable.only(map_sources(digest, mailboxes.find(arguments.paths)))}
    with connect(config) as connection:
        teacher = Teacher(config, connection, Scanner(config, Mirror(connection)))
        if not arguments.account:
            count = teacher.forget(digests)
            print(f"{count:,} forgotten, {len(digests) - count:,} not known, {readable.failures:,} unreadable")
            return 0 if digests else 1
        name = arguments.account.strip().lower()
        imap_state.note_forgotten(connection, name)  # first, or a sync that is under way would teach it again
        count = teacher.forget_account(name)
        if not count and name not in (account.name for account in imap_state.accounts(connection)):
            raise SpamdError(f"no account {arguments.account!r} has taught anything; `spamd status` lists the accounts")
    print(f"{counted(count, 'lesson')} of {name} forgotten")
    return 0
