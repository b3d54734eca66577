"""`spamd status`."""

import dataclasses
import json
import time
from argparse import ArgumentParser, Namespace

from spamd.cli.options import config_of
from spamd.logs import printable
from spamd.store import imap_state
from spamd.store.connection import connect
from spamd.store.model import summary


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="one JSON object")


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def run(arguments: Namespace) -> int:
    with connect(config_of(arguments)) as connection:
        model, accounts = summary(connection), imap_state.accounts(connection)
    if arguments.json:
        facts = {name: getattr(model, name) for name in ("ready", "lessons", "last_lesson", "size", "id", "version")}
        print(json.dumps(facts | {"imap": [dataclasses.asdict(account) for account in accounts]}))
        return 0
    rows = [("model", str(model.finding())), ("stored", f"{model.size / 2**20:.1f} MB in {connection.name}")]
    if last := model.last_lesson:
        source = " by ".join(filter(None, (last["source"], last["account"])))
        rows.append(("last lesson", f"{last['label']} ({source}), {_when(last['time'])}"))
    rows += [("imap", str(account)) for account in accounts]
    for name, text in rows:
        print(printable(f"{name:<12} {text}"))
    return 0
