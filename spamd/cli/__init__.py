"""The command line. Each command is a module with `add_arguments(parser)` and `run(arguments) -> exit code`.

Only the chosen command's module is imported, so that `--help` and a single `scan` start fast.
"""

import argparse
import gc
import importlib
import os
import sys

from spamd import __version__
from spamd.errors import SpamdError, UsageError

YOUNG_OBJECTS = 100_000  # between runs of the garbage collector

COMMANDS = {
    "serve": "run the relay, the IMAP learner and the dashboard",
    "train": "learn from mail that you have sorted",
    "forget": "undo lessons",
    "scan": "score messages",
    "features": "show what the filter reads in a message",
    "evaluate": "measure accuracy on sorted mail, without touching the model",
    "status": "show the state of the model and the IMAP accounts",
    "backup": "write the whole model to a file",
    "restore": "replace the model with a backup",
    "init": "write a configuration, and the lines for your mail server",
    "doctor": "check a deployment, and say how to fix it",
    "demo": "show everything on throwaway state",
}


def make_parser(chosen: str) -> argparse.ArgumentParser:
    """The parser, with the arguments of the chosen command alone."""
    parser = argparse.ArgumentParser(
        prog="spamd", description="A streaming Naive Bayes spam filter.", epilog="New here? Try: spamd demo"
    )
    parser.add_argument("--version", action="version", version=f"spamd {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == chosen:
            module = importlib.import_module(f"spamd.cli.{name}")
            module.add_arguments(command)
            common = command.add_argument_group("options of every command")
            common.add_argument("--config", metavar="FILE", help="default: /etc/spamd-relay/config.toml if it exists")
            common.add_argument("--state-dir", metavar="DIR", help="the folder of the embedded Redis")
            common.add_argument("--redis", metavar="URL", help="a Redis to use in place of the embedded one")
            command.set_defaults(run=module.run)
    return parser


def _parse(words: list[str]) -> argparse.Namespace:
    is_option = words[0].startswith("-") and words[0] not in ("-h", "--help", "--version")
    if is_option and (command := next((word for word in words if word in COMMANDS), None)):
        raise UsageError(f"options go after the command; write spamd {command} {words[0].partition('=')[0]} ...")
    return make_parser(words[0]).parse_args(words)


def main() -> int:
    # No matrix here is big enough to share out, and idle BLAS threads cost start-up time and CPU.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Most objects here live to the end or are in no cycle, and going through them is a tenth of a short command.
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        arguments = _parse(sys.argv[1:] or ["--help"])
        gc.freeze()
        code: int = arguments.run(arguments)
        sys.stdout.flush()
    except SpamdError as error:
        print(f"spamd: {error}", file=sys.stderr)
        return error.exit_code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would complain
        return 1
    except OSError as error:
        print(f"spamd: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return code
