"""`spamd demo`."""

from argparse import ArgumentParser, Namespace

from spamd.cli.options import sources_of
from spamd.cli.output import say


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "It runs until Ctrl-C, in a temporary folder, and never touches your configuration or your model."
    parser.add_argument("--listen", metavar="HOST:PORT", help="where the relay listens; default: a free port")
    parser.add_argument(
        "--web", metavar="HOST:PORT", help="where the dashboard listens; default 127.0.0.1:11380 if free"
    )


def run(arguments: Namespace) -> int:
    from spamd.demo.show import run_demo

    if arguments.config or arguments.state_dir or arguments.redis:
        say("The demo keeps to throwaway state, so --config, --state-dir and --redis are ignored.")
    say("Teaching a new model some sample mail, and starting the relay…")
    run_demo({key: flag for key, flag in sources_of(arguments).flags.items() if key.endswith(".listen")})
    return 0
