"""`spamd features`: what the filter reads in one message."""

import json
import sys
from argparse import ArgumentParser, Namespace
from itertools import islice

from spamd import mailboxes
from spamd.cli.options import config_of
from spamd.errors import UsageError
from spamd.features import Extractor
from spamd.mail.reader import read


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="one message, or - for standard input")


def run(arguments: Namespace) -> int:
    config = config_of(arguments)
    extractor = Extractor(config.features)
    sources = list(islice(mailboxes.find([arguments.path]), 2))
    if len(sources) != 1:
        raise UsageError(f"{arguments.path}: holds {'several messages' if sources else 'no message'}; name one message")
    message = read(sources[0].read(), own_tag=config.policy.subject_tag)
    fields = {field: sorted(texts) for field, texts in extractor.by_field(message).items()}
    sys.stdout.buffer.write(json.dumps(fields, ensure_ascii=False).encode() + b"\n")  # JSON is UTF-8 in any locale
    return 0
