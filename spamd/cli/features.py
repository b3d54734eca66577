"""`spamd features`: what the filter reads in one message."""

import json
from argparse import ArgumentParser, Namespace
from itertools import islice

from spamd import mailboxes
from spamd.cli.options import config_of
from spamd.errors import UsageError
from spamd.features import FIELDS, Extractor
from spamd.mail.reader import read


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="one message, or - for standard input")


def run(arguments: Namespace) -> int:
    extractor = Extractor(config_of(arguments).features)
    sources = list(islice(mailboxes.find([arguments.path]), 2))
    if len(sources) != 1:
        raise UsageError(f"{arguments.path}: holds {'several messages' if sources else 'no message'}; name one message")
    message = read(sources[0].read())
    texts = iter(extractor.describe(message))
    sizes = extractor.buckets(message).sizes
    fields = {field: sorted(islice(texts, size)) for field, size in zip(FIELDS, sizes, strict=True)}
    print(json.dumps(fields, ensure_ascii=False))
    return 0
