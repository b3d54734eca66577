"""The TLS contexts that the configuration asks for. A file that won't do is a UsageError."""

import ssl
from typing import NoReturn

from spamd.config.smtp import Smtp
from spamd.config.values import read_bytes
from spamd.errors import UsageError


def server_context(settings: Smtp) -> ssl.SSLContext | None:
    if not settings.certificate_file:
        return None
    certificate, key = settings.certificate_file.path, (settings.key_file or settings.certificate_file).path

    def refuse_to_prompt() -> NoReturn:
        raise UsageError(f"{key}: the key has a passphrase; remove it with `openssl pkey`")

    for path in (certificate, key):
        read_bytes(path)  # OpenSSL does not say which of the two it can't open
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, refuse_to_prompt)
    except OSError as error:
        if getattr(error, "reason", "") == "KEY_VALUES_MISMATCH":
            raise UsageError(f"{key} is not the key of {certificate}; correct smtp.key_file") from None
        raise UsageError(
            f"{certificate}: no PEM certificate and key were found; check smtp.certificate_file and smtp.key_file"
        ) from None
    return context


def client_context(settings: Smtp) -> ssl.SSLContext | None:
    """None where the next hop is spoken to in clear."""
    security = settings.next_hop_security
    if not settings.next_hop or security == "none" or (security == "auto" and settings.next_hop.is_local):
        return None
    if authorities := settings.next_hop_ca_file:
        read_bytes(authorities)
    try:
        return ssl.create_default_context(cafile=authorities)
    except OSError:
        raise UsageError(f"{authorities}: no PEM certificate was found; check smtp.next_hop_ca_file") from None
