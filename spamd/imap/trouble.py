"""Why an account can't be read, in words for its admin."""

import imaplib
import ssl
from typing import Literal

from spamd.config.imap import Imap
from spamd.errors import SpamdError

Kind = Literal["refused", "unreachable", "failing"]

# What a connection raises when the server or the way to it is at fault.
CONNECTION_ERRORS = (OSError, imaplib.IMAP4.error)


class Trouble(SpamdError):
    def __init__(self, kind: Kind, cause: str, fix: str) -> None:
        super().__init__(f"{cause}; {fix}")
        self.kind = kind


def quoted(error: object) -> str:
    """A server's words, fit to stand in the cause of a "cause; fix"."""
    return " ".join(str(error).replace(";", ",").split()).rstrip(".")[:200]


def trouble_of(error: Exception, block: Imap) -> Trouble:
    server = f"the IMAP server {block.address}"
    if isinstance(error, Trouble):
        return error
    if isinstance(error, SpamdError):
        cause, _, fix = str(error).rpartition("; ")
        return Trouble("failing", cause, fix)
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = f"the certificate of {server} is not trusted ({quoted(error.verify_message)})"
        return Trouble("failing", cause, "set host to a name that it holds, and ca_file to its CA")
    if isinstance(error, ssl.SSLError) and error.reason == "WRONG_VERSION_NUMBER":
        return Trouble("failing", f"{server} does not speak TLS", 'set security to "starttls", or port to 993')
    if isinstance(error, OSError | imaplib.IMAP4.abort):
        cause = f"{server} is unreachable ({quoted(getattr(error, 'strerror', '') or error)})"
        return Trouble("unreachable", cause, "start it, or correct host, port and security")
    return Trouble("failing", f"{server} could not be read ({quoted(error)})", "see its log")
