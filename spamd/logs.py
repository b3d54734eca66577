"""Log lines on standard error: for people, for the journal, or as JSON. Whatever is logged stays on its one line."""

import json
import logging
import os
import re
import sys
import time
from collections.abc import Mapping
from functools import lru_cache

_PRIORITIES = {"debug": 7, "info": 6, "warning": 4, "error": 3, "critical": 2}  # syslog's
_is_bare = re.compile(r"[!#-\[\]-~]+").fullmatch


@lru_cache(1)
def _moment(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S%z", time.localtime(second))


class _Lines(logging.Handler):
    as_json = False
    to_journal = False  # which adds the time, and reads the priority from a prefix

    def emit(self, record: logging.LogRecord) -> None:
        fields = {"traceback": logging.Formatter().formatException(record.exc_info)} if record.exc_info else {}
        self.write(record.levelname.lower(), record.getMessage(), fields)

    def write(self, level: str, text: str, fields: Mapping[str, object]) -> None:
        now = _moment(int(time.time()))
        if self.as_json:
            line = json.dumps({"time": now, "level": level, "event": text, **fields})
        else:
            pairs = [f"{key}={value if _is_bare(str(value)) else json.dumps(value)}" for key, value in fields.items()]
            line = " ".join([printable(text if level == "info" else f"{level}: {text}"), *pairs])
            line = f"<{_PRIORITIES.get(level, 6)}>{line}" if self.to_journal else f"{now} {line}"
        try:  # noqa: SIM105 (`suppress` costs more, on every message)
            sys.stderr.write(line + "\n")
        except OSError:
            pass  # a full disk or a closed pipe under the log must not stop mail


_lines = _Lines()


def set_up(log_format: str, level: str) -> None:
    _lines.as_json = log_format == "json"
    stream = os.fstat(2)
    _lines.to_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    # Libraries stay at "warning": below it they log whole commands, with passwords and mail in them.
    logging.basicConfig(handlers=[_lines], level=logging.WARNING, force=True)
    logging.getLogger("spamd").setLevel(level.upper())


_logger = logging.getLogger("spamd")


def event(name: str, fields: Mapping[str, object]) -> None:
    """An `info` line of named values. It skips the making of a log record, since every message gets one."""
    if _logger.isEnabledFor(logging.INFO):
        _lines.write("info", name, fields)


def announce(lines: list[str]) -> None:
    """`info` lines that are written whatever the level."""
    for line in lines:
        _lines.write("info", line, {})


def printable(text: str) -> str:
    """The text with control characters escaped, so that it can't start a line or steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
