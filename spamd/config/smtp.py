"""The `[smtp]` section."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from spamd.config.values import Address, Network, Size, setting


class NextHop(NamedTuple):
    """Where mail goes."""

    url: str

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(text)

    def __str__(self) -> str:
        return self.url


@dataclass(frozen=True, kw_only=True)
class Smtp:
    """The relay."""

    listen: Address = setting("Where the relay listens.", Address("127.0.0.1", 10025))
    next_hop: NextHop | None = setting("Where mail goes.", None, example="smtp://127.0.0.1:10026")
    position: Literal["after-queue", "before-queue", "front"] = setting("Where the relay sits.", "after-queue")
    trusted_networks: tuple[Network, ...] = setting(
        "The clients that may connect.", (Network.parse("127.0.0.0/8"), Network.parse("::1/128"))
    )
    domains: tuple[str, ...] = setting("The domains that mail is accepted for in the `front` position.", ())
    workers: int = setting("Relay processes.", 1, least=1)
    max_message_size: Size = setting("The largest message.", Size.parse("150 MB"), least=1)
