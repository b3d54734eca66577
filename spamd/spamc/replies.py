"""The answers to a spamc client, with no I/O. None holds text of the message but the message itself."""

import re

from spamd.bayes.lesson import Label
from spamd.filter.scanner import shares
from spamd.filter.verdict import Verdict
from spamd.mail.message import Raw
from spamd.mail.stamp import stamp
from spamd.spamc.request import Request

PONG = b"SPAMD/1.5 0 PONG\r\n"
_OK = "SPAMD/1.1 0 EX_OK\r\n"
# Where spamc takes the body to begin. After HEADERS it appends its own copy from there, so we must stop just there.
_CLIENTS_HEADER_END = re.compile(rb"\n(?:\n|(?<=\r\n)\r\n)")


def to_tell(label: Label | None, changed: bool) -> bytes:
    did = "" if not changed else "DidSet: local\r\n" if label else "DidRemove: local\r\n"
    return f"{_OK}{did}\r\n".encode()


def to_scan(request: Request, raw: Raw, verdict: Verdict, id: str, subject_tag: str) -> tuple[bytes, range]:
    """The reply's opening, and the bytes of `raw` that follow it."""
    verb, is_spam = request.verb, verdict.label == "spam"
    result = f"Spam: {is_spam} ; {verdict.score:.1f} / {verdict.required:.1f}\r\n\r\n"
    if verb == "CHECK":
        return (_OK + result).encode(), range(0)
    text, rest = b"", range(0)
    if verb in ("PROCESS", "HEADERS"):
        text, start = stamp(raw, verdict.headers(), subject_tag if is_spam else "")
        header_end = _CLIENTS_HEADER_END.search(raw) if verb == "HEADERS" else None
        rest = range(start, header_end.end() if header_end else len(raw))
    elif verb == "SYMBOLS":
        text = f"VERDICT_{verdict.label},{verdict.rule}".rstrip(",").replace(" ", "_").upper().encode()
    elif verb == "REPORT" or is_spam:
        text = _report(verdict, id).encode()
    # Exim speaks 1.2, and can't parse a report that states its length.
    states_length = request.version >= (1, 3) or verb in ("PROCESS", "HEADERS")
    length = f"Content-length: {len(text) + len(rest)}\r\n" if states_length else ""
    return (_OK + length + result).encode() + text, rest


def _report(verdict: Verdict, id: str) -> str:
    lines = [f"{share:+8.2f} {field}\n" for field, share in shares(verdict).items()]
    return f"{verdict.status}\nid {id}\n{''.join(lines)}"
