"""Who may ask, and what a browser may do with the answer."""

import hmac
import ipaddress
import logging
import re
import socket
from base64 import b64decode

from aiohttp import web
from aiohttp.typedefs import Handler

from spamd.config.values import SecretFile
from spamd.config.web import Web
from spamd.errors import UsageError

OPEN_PATHS = ("/healthz", "/readyz")  # load balancers ask for these by any name, with no password
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Server": "spamd",
}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+?)\.?)(?::[0-9]{1,5})?")

log = logging.getLogger(__name__)


def read_password(file: SecretFile) -> bytes:
    """Raises UsageError."""
    if not (password := file.read().strip()):
        raise UsageError(f"{file}: web.password_file is empty; write a password into it")
    return password.encode()


class Guard:
    def __init__(self, section: Web) -> None:
        """Raises UsageError if the password can't be read."""
        self._password_file = section.password_file
        if self._password_file:
            read_password(self._password_file)
        names = ("localhost", socket.gethostname(), section.listen.host, *section.hosts)
        self._names = {name.lower().rstrip(".") for name in names}

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path not in OPEN_PATHS:
            if not self._is_our_name(request.headers.get("Host", "")):
                raise web.HTTPMisdirectedRequest(text="spamd does not answer to this host name; add it to web.hosts\n")
            if self._password_file and not _has_password(request, self._password_file):
                challenge = {"WWW-Authenticate": 'Basic realm="spamd", charset="UTF-8"'}
                raise web.HTTPUnauthorized(text="give the password in web.password_file\n", headers=challenge)
        return await handler(request)

    def _is_our_name(self, header: str) -> bool:
        """A hostile site can point a name of its own at us (DNS rebinding), but it can't pass for an IP address."""
        if not (match := _HOST.fullmatch(header.lower())):
            return False
        try:
            ipaddress.ip_address(match[1] or match[2])
        except ValueError:
            return match[2] in self._names
        return True


def _has_password(request: web.Request, file: SecretFile) -> bool:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    try:
        given = b64decode(credentials).partition(b":")[2]
        return scheme.lower() == "basic" and hmac.compare_digest(given, read_password(file))
    except ValueError:
        return False
    except UsageError as error:
        log.error("the dashboard lets nobody in: %s", error)
        return False


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
