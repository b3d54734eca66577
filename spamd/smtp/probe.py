"""Checks of the relay's surroundings, for start-up, the monitor and `doctor`. None of them delivers mail."""

import asyncio
import errno
import os
import secrets
import socket
import ssl
import time
from collections.abc import Iterator
from pathlib import Path

from spamd.config import Config
from spamd.config.smtp import NextHop, domain_forms
from spamd.errors import SpamdError
from spamd.health import Finding
from spamd.smtp import tls
from spamd.smtp.client import Connection, Dialer
from spamd.smtp.origin import Origin
from spamd.smtp.reply import Reply, as_text
from spamd.smtp.setup import maildir_of

PROBE_TIMEOUT = 10.0  # seconds
STRANGER = Origin(addr="192.0.2.1", helo="spamd.invalid")  # a name for XCLIENT, from the range for documentation
EXPIRY_WARNING_DAYS = 14  # automatic renewal has failed by then


def validate(config: Config) -> None:
    """Raises UsageError if a certificate or a password file won't do."""
    tls.server_context(config.smtp)
    if hop := _server(config):
        Dialer(config, hop)


def check(config: Config) -> list[Finding]:
    """Whether the next hop would begin a message now, and the certificate's time left."""
    return _findings(config, thorough=False)


def examine(config: Config) -> list[Finding]:
    """The same, and whether the next hop takes our login and suits the position."""
    return _findings(config, thorough=True)


def relay_finding(config: Config) -> Finding:
    """Whether the daemon greets on its port. Never a failure, since `doctor` is also run before the first start."""
    address = config.smtp.listen.from_here()
    try:
        with socket.create_connection(address, PROBE_TIMEOUT) as line, line.makefile("rb") as replies:
            greeting = as_text(replies.readline(512).strip())
    except OSError:
        text = f"spamd does not answer on {address}, so mail waits or goes unfiltered"
        return Finding("relay", "warning", text, "run `systemctl start spamd-relay`, or `spamd serve`")
    if " ESMTP spamd (" in greeting:
        return Finding("relay", "ok", f"spamd answers on {address}")
    text = f"what answers on {address} is not spamd, or turns this client away ({greeting})"
    return Finding("relay", "warning", text, "see which program holds that port, and read spamd's log")


def _server(config: Config) -> NextHop | None:
    hop = config.smtp.next_hop
    return hop if hop and hop.scheme != "maildir" else None


def _findings(config: Config, thorough: bool) -> list[Finding]:
    try:
        hop = _server(config)
        found = asyncio.run(_visit(config, hop, thorough)) if hop else [_maildir(config)]
    except SpamdError as error:
        found = [Finding.of_error("next hop", error)]
    if config.smtp.certificate_file:
        found.append(_certificate(config, config.smtp.certificate_file.path))
    elif thorough and config.smtp.position == "front":
        found.append(Finding("certificate", "warning", "clients are not offered STARTTLS", "set smtp.certificate_file"))
    return found


def _maildir(config: Config) -> Finding:
    maildir = maildir_of(config)
    nearest = next(
        path for path in (maildir.path / "new", maildir.path, *maildir.path.parents) if os.path.lexists(path)
    )
    if not nearest.is_dir():
        number = errno.ENOTDIR
    elif not os.access(nearest, os.W_OK | os.X_OK):
        number = errno.EACCES
    elif (disk := os.statvfs(nearest)).f_blocks and not disk.f_bavail:
        number = errno.ENOSPC
    else:
        return Finding("next hop", "ok", f"the next hop, the Maildir {maildir.path}, can be written")
    raise maildir.trouble(OSError(number, os.strerror(number)))


async def _visit(config: Config, hop: NextHop, thorough: bool) -> list[Finding]:
    dialer = Dialer(config, hop)
    timeout = min(PROBE_TIMEOUT, config.smtp.next_hop_timeout)
    connection = await dialer.dial(asyncio.get_running_loop().time() + timeout, STRANGER if thorough else None)
    try:
        found = [Finding("next hop", "ok", f"the next hop {hop} answers{' over TLS' * connection.wire.is_tls}")]
        if (thorough or not config.smtp.next_hop_user) and (reply := await _try_envelope(connection)).code // 100 == 4:
            return [Finding("next hop", "failure", f"the next hop {hop} puts off all mail ({reply})", "see its log")]
        if thorough:
            found += _suitability(config, hop, connection)
        if thorough and config.smtp.position == "front":
            for domain in config.smtp.domains:
                connection.wire.set_deadline(asyncio.get_running_loop().time() + config.smtp.next_hop_timeout)
                found.append(await _unknown_recipient(connection, min(domain_forms(domain), key=_ascii_first)))
        return found
    except OSError as error:
        raise dialer.trouble(error) from None
    finally:
        connection.close()


def _ascii_first(name: str) -> bool:
    return not name.isascii()


def _suitability(config: Config, hop: NextHop, connection: Connection) -> Iterator[Finding]:
    position, offers = config.smtp.position, connection.offers
    if hop.is_lmtp and position != "after-queue":
        text = "an LMTP next hop takes one recipient at a time, so senders must try again for each of the others"
        yield Finding("next hop", "warning", text, "use it in the after-queue position")
    if position == "front" or "Postfix" not in connection.greeting or config.smtp.next_hop_user:
        return
    if "XFORWARD" not in offers:
        text = "the next hop, a Postfix, does not offer XFORWARD, so it may not be the listener for filtered mail"
        yield Finding("next hop", "warning", text, "run the Postfix script that `spamd init` writes")
    if position == "after-queue" and any(word.strip("0") for word in offers.get("SIZE", ())):
        text = "the next hop has a size limit, so a message that our headers take over it would bounce"
        yield Finding("next hop", "warning", text, "set message_size_limit=0 on that listener and its cleanup service")


async def _try_envelope(connection: Connection, recipient: str = "") -> Reply:
    """Its last answer to an envelope that is then withdrawn. A server with a full disk greets, but refuses MAIL."""
    reply = await connection.ask(b"MAIL FROM:<>\r\n")
    if reply.code < 300:
        if recipient:
            reply = await connection.ask(f"RCPT TO:<{recipient}>\r\n".encode())
        await connection.ask(b"RSET\r\n")
    elif recipient:
        return reply.deferred()  # it says nothing of the recipient
    return reply


async def _unknown_recipient(connection: Connection, domain: str) -> Finding:
    """A next hop that accepts one must bounce it later, to whoever the spammer named as the sender."""
    reply = await _try_envelope(connection, f"nobody-{secrets.token_hex(6)}@{domain}")
    if reply.code < 300:
        text = f"the next hop accepts an unknown recipient at {domain}, and would bounce it to a forged sender"
        return Finding("next hop", "failure", text, "make it refuse unknown recipients, unless it has a catch-all")
    if reply.code in (550, 551, 553) and not reply.text.startswith("5.7."):  # which would be about the client
        return Finding("next hop", "ok", f"the next hop refuses an unknown recipient at {domain}")
    text = f"the next hop did not say whether it knows a recipient at {domain} ({reply})"
    return Finding("next hop", "warning", text, "check that it takes mail for that domain")


def _certificate(config: Config, path: Path) -> Finding:
    try:
        tls.server_context(config.smtp)
        expiry = ssl.cert_time_to_seconds(ssl._ssl._test_decode_cert(str(path))["notAfter"])  # type: ignore[attr-defined]
    except SpamdError as error:
        return Finding.of_error("certificate", error)
    day, days_left = time.strftime("%Y-%m-%d", time.gmtime(expiry)), (expiry - time.time()) / 86400
    if days_left > EXPIRY_WARNING_DAYS:
        return Finding("certificate", "ok", f"the certificate {path} is valid until {day}")
    text = f"the certificate {path} {'expires' if days_left > 0 else 'expired'} on {day}"
    return Finding("certificate", "warning" if days_left > 0 else "failure", text, "renew it, then reload spamd")
