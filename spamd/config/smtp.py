"""The `[smtp]` section."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

from spamd.config.values import Address, Network, SecretFile, Size, is_loopback, setting

_HOST_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*")
_PORTS = {"smtp": 25, "lmtp": 24}


class NextHop(NamedTuple):
    """Where mail goes."""

    scheme: str  # "smtp", "lmtp", "lmtp+unix" or "maildir"
    place: Address | Path

    @classmethod
    def parse(cls, text: str) -> Self:
        scheme, _, place = text.partition("://")
        scheme = scheme.lower()
        if "@" in place and not place.startswith("/"):
            raise ValueError("a login does not belong in it; use next_hop_user and next_hop_password_file")
        if scheme in _PORTS and place:
            place = place.removesuffix("/")
            has_port = ":" in place.rpartition("]")[2]
            return cls(scheme, Address.parse(place if has_port else f"{place}:{_PORTS[scheme]}"))
        if scheme in ("lmtp+unix", "maildir") and place.startswith("/"):
            return cls(scheme, Path(place))
        raise ValueError(
            f"{text!r} is not a next hop; write smtp://host:port, lmtp://host:port, lmtp+unix:///path or maildir:///path"
        )

    @property
    def is_lmtp(self) -> bool:
        return self.scheme.startswith("lmtp")

    @property
    def is_local(self) -> bool:
        return isinstance(self.place, Path) or is_loopback(self.place.host)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.place}"


@dataclass(frozen=True, kw_only=True)
class Smtp:
    """The relay."""

    listen: Address = setting("Where the relay listens.", Address("127.0.0.1", 10025))
    next_hop: NextHop | None = setting(
        "Where mail goes: `smtp://host:port`, `lmtp://host:port`, `lmtp+unix:///path` or `maildir:///path`.",
        None,
        example="smtp://127.0.0.1:10026",
    )
    position: Literal["after-queue", "before-queue", "front"] = setting(
        "Where the relay sits: as Postfix's `content_filter`, as its `smtpd_proxy_filter`, or facing the internet.",
        "after-queue",
    )
    trusted_networks: tuple[Network, ...] = setting(
        "The clients that may connect and send XFORWARD. In the `front` position, anyone may connect.",
        (Network.parse("127.0.0.0/8"), Network.parse("::1/128")),
    )
    domains: tuple[str, ...] = setting(
        "The domains that mail is accepted for in the `front` position. List each subdomain too.", ()
    )
    workers: int = setting("Relay processes. Each uses one core at most.", 1, least=1)
    hostname: str | None = setting(
        "Our name in greetings and `Received` lines. By default the machine's.", None, example="mx.example.org"
    )
    certificate_file: SecretFile | None = setting(
        "A PEM certificate chain. With it, clients are offered STARTTLS. Read again on reload.",
        None,
        example="/etc/spamd-relay/fullchain.pem",
    )
    key_file: SecretFile | None = setting(
        "Its private key, unless that is in the same file.", None, example="/etc/spamd-relay/privkey.pem"
    )
    next_hop_security: Literal["auto", "starttls", "tls", "none"] = setting(
        "TLS towards the next hop, always verified. `auto` is `none` on this machine and `starttls` beyond it.", "auto"
    )
    next_hop_ca_file: Path | None = setting(
        "The authorities to verify the next hop with, in place of the system's.", None, example="/etc/ssl/our-ca.pem"
    )
    next_hop_user: str | None = setting("The login at a smart host.", None, example="relay@example.org")
    next_hop_password_file: SecretFile | None = setting(
        "The file with its password.", None, example="credential:next-hop"
    )
    next_hop_trusts_us: bool = setting(
        "In the `front` position, mail waits unless the next hop takes XCLIENT. "
        "Set `false` to declare that it treats our address as a stranger's, and so needs none.",
        True,
    )
    next_hop_timeout: float = setting(
        "Seconds for the next hop to answer. Postfix's proxy mode waits 100 for us.", 80.0, least=0.1
    )
    max_message_size: Size = setting("The largest message.", Size.parse("150 MB"), least=1)
    max_recipients: int = setting("Recipients of one message. The client sends again for the rest.", 1000, least=1)
    max_connections: int = setting("Open connections, for each worker.", 5000, least=1)
    max_client_connections: int = setting(
        "Open connections from one address (one IPv6 /64) outside `trusted_networks`, for each worker.", 50, least=1
    )
    idle_timeout: float = setting("Seconds for a client's next command, or more of its message.", 300.0, least=0.1)
    message_timeout: float = setting(
        "Seconds for a client to hand over a whole message, from connecting or from its last one.", 1800.0, least=0.1
    )

    def __post_init__(self) -> None:
        self._check_clients()
        if self.hostname is not None and not (_HOST_NAME.fullmatch(self.hostname) and self.hostname.isascii()):
            raise ValueError(f"hostname is {self.hostname!r}; write an ASCII host name, as in mx.example.org")
        if self.key_file and not self.certificate_file:
            raise ValueError("key_file needs certificate_file; add it")
        if self.next_hop:
            self._check_next_hop(self.next_hop)

    def _check_clients(self) -> None:
        if self.position == "front" and not self.domains:
            raise ValueError('the front position needs domains; list yours, as in domains = ["example.org"]')
        for domain in self.domains:
            if not domain_forms(domain):
                raise ValueError(f"domains holds {domain!r}; write a domain, as in example.org, with no wildcard")
        for network in self.trusted_networks:
            if network.range.prefixlen < 7:  # fc00::/7 is the widest private range
                raise ValueError(
                    f"trusted_networks holds {network}, which would make an open relay; "
                    'list your own servers, or use position = "front" to face the internet'
                )

    def _check_next_hop(self, hop: NextHop) -> None:
        if hop.place == self.listen:
            raise ValueError("next_hop is the address in listen, so mail would loop; name the server after spamd")
        if self.position == "before-queue" and self.next_hop_timeout >= 100:
            raise ValueError("Postfix waits only 100 seconds for a before-queue filter; lower next_hop_timeout")
        if self.next_hop_security in ("starttls", "tls") and isinstance(hop.place, Path):
            raise ValueError(f"there is no TLS towards {hop}; remove next_hop_security")
        if bool(self.next_hop_user) != bool(self.next_hop_password_file):
            raise ValueError("next_hop_user and next_hop_password_file go together; set both")
        if self.next_hop_user and self.position == "front":
            raise ValueError("in front, next_hop_user would lend our login to strangers; remove it")
        if self.next_hop_user and self.next_hop_security == "none" and not hop.is_local:
            raise ValueError('the password would cross the network in clear; set next_hop_security = "starttls"')


def domain_forms(domain: str) -> set[str]:
    """The ways that a client may write this domain, in lower case. Empty if it is no domain."""
    name = domain.lower().removesuffix(".")
    try:
        labels = [
            label[4:].encode().decode("punycode") if label[:4] == "xn--" else label for label in name.split(".")
        ]  # not the "idna" codec, whose older rules take ß for ss, which is another domain
    except UnicodeError:
        return set()
    encoded = [label if label.isascii() else "xn--" + label.encode("punycode").decode() for label in labels]
    return {".".join(labels), ".".join(encoded)} if _HOST_NAME.fullmatch(".".join(encoded)) else set()
