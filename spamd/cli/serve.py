"""`spamd serve`."""

from argparse import ArgumentParser, Namespace

from spamd.cli.options import sources_of
from spamd.daemon.start import serve


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--listen", metavar="HOST:PORT", help="where the relay listens; default 127.0.0.1:10025")
    parser.add_argument(
        "--next-hop",
        metavar="URL",
        help="smtp://host:port, lmtp://host:port, lmtp+unix:///path or maildir:///path; "
        "default: a Maildir in the state folder",
    )
    parser.add_argument("--web", metavar="HOST:PORT", help="where the dashboard listens; default 127.0.0.1:11380")


def run(arguments: Namespace) -> int:
    serve(sources_of(arguments))
    return 0
