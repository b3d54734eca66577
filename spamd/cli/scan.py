"""`spamd scan`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from spamd import mailboxes
from spamd.cli.options import config_of
from spamd.cli.output import Readable, say
from spamd.config import Config
from spamd.config.policy import Policy
from spamd.config.values import read_bytes
from spamd.errors import SpamdError, StoreError, UsageError
from spamd.filter.bulk import map_batches
from spamd.filter.scanner import Arrival, Scanner
from spamd.filter.verdict import Verdict
from spamd.logs import printable
from spamd.mail.reader import ARRIVING
from spamd.mail.stamp import stamp
from spamd.store.connection import Connection, connect
from spamd.store.mirror import Mirror


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="*", help="a message, folder, Maildir or mbox, or - for stdin")
    parser.add_argument("--json", action="store_true", help="one JSON object a line")
    parser.add_argument("--explain", action="store_true", help="each field's share of the score, and the best clues")
    parser.add_argument("--stamp", action="store_true", help="a pipe filter: one message in, the tagged message out")


def run(arguments: Namespace) -> int:
    if arguments.stamp:
        return _stamp(arguments)
    config = config_of(arguments)
    if not arguments.paths and sys.stdin.isatty():
        raise UsageError("nothing to scan; give a PATH, or pipe a message in")
    sources = mailboxes.find(arguments.paths or ["-"])
    scanner = Scanner(config, _loaded_mirror(config))

    def scan(raws: list[bytes]) -> list[dict[str, Any]]:
        return list(map(result_of, scanner.scan_all(list(map(Arrival, raws)))))

    def result_of(verdict: Verdict) -> dict[str, Any]:
        result: dict[str, Any] = {"verdict": verdict.label, "score": verdict.score, "log_odds": verdict.log_odds}
        if verdict.rule:
            result["rule"] = verdict.rule
        if arguments.explain:
            shares, clues = scanner.explain(verdict)
            result |= {"shares": shares, "clues": [clue._asdict() for clue in clues]}
        return result

    readable, scanned = Readable(), 0
    for source, result in readable.only(map_batches(scan, sources)):
        scanned += 1
        result = {"path": source.name} | result
        sys.stdout.write((json.dumps(result) if arguments.json else _as_text(result)) + "\n")
    if not scanned and not readable.failures:
        raise SpamdError("no message was found; a PATH is a message, a folder, a Maildir or an mbox")
    if (model := scanner.mirror.snapshot) and not model.ready:
        say(f"{model.summary.finding()}")
    return 1 if readable.failures else 0


def _loaded_mirror(config: Config) -> Mirror:
    with connect(config) as connection:
        mirror = Mirror(connection)
        mirror.refresh()
    return mirror


def _as_text(result: dict[str, Any]) -> str:
    rule = f"  ({result['rule']})" if "rule" in result else ""
    lines = [f"{result['verdict']:<6} {result['score']:6.1f}  {result['path']}{rule}"]
    if result.get("shares"):
        lines += ["  shares of the score:", *(f"  {share:+9.2f}  {field}" for field, share in result["shares"].items())]
    if result.get("clues"):
        lines += [
            "  strongest clues:",
            *("  {score:+9.3f}  {field}: {text}".format(**clue) for clue in result["clues"]),
        ]
    return "\n".join(map(printable, lines))


def _stamp(arguments: Namespace) -> int:
    """Whatever comes in goes out again, `unscanned` if need be: in a delivery pipe, no output is lost mail."""
    if arguments.json or arguments.explain or len(arguments.paths) > 1:
        raise UsageError("--stamp writes one tagged message; give it one message, and neither --json nor --explain")
    (path,) = arguments.paths or ["-"]
    raw = sys.stdin.buffer.read() if path == "-" else read_bytes(Path(path))
    try:
        config = config_of(arguments)
        verdict, tag = _verdict_on(raw, config), config.policy.subject_tag
    except (SpamdError, OSError) as error:
        say(f"spamd: the message passes unscanned: {error}")
        verdict, tag = Verdict("unscanned", 0.0, Policy().spam_score), ""
    head, offset = stamp(raw, verdict.headers(), tag if verdict.label == "spam" else "")
    sys.stdout.buffer.writelines([head, memoryview(raw)[offset:]])
    return 0


def _verdict_on(raw: bytes, config: Config) -> Verdict:
    try:
        mirror = _loaded_mirror(config)
    except StoreError as error:
        say(f"spamd: the message passes unscanned: {error}")
        mirror = Mirror(Connection.to(config))  # the policy's lists need no model
    return Scanner(config, mirror).scan(raw, received=ARRIVING)
