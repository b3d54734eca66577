"""What a check of one part of a deployment found. `doctor`, the dashboard and `/readyz` all speak in these."""

from dataclasses import dataclass
from typing import Literal, Self

from spamd.errors import SpamdError

Part = Literal["configuration", "relay", "next hop", "redis", "model", "imap", "certificate"]
Level = Literal["ok", "warning", "failure"]


@dataclass(frozen=True, slots=True)
class Finding:
    part: Part
    level: Level
    text: str  # one clause that names the part: "the next hop 127.0.0.1:10026 refuses connections"
    fix: str = ""  # what to do about it, unless it is ok

    @classmethod
    def of_error(cls, part: Part, error: SpamdError) -> Self:
        """An error's one line is "cause; fix"."""
        text, _, fix = str(error).rpartition("; ")
        return cls(part, "failure", text or fix, fix if text else "")

    def __str__(self) -> str:
        return f"{self.text}; {self.fix}" if self.fix else self.text


def mail_can_flow(findings: list[Finding]) -> bool:
    """Only the relay and its next hop stop mail: without Redis or IMAP it is still scored and delivered."""
    return not any(found.level == "failure" and found.part in ("relay", "next hop") for found in findings)
