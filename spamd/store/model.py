"""The model's head record: which model this is, at which version, and how much it has learned."""

import json
from dataclasses import dataclass, field
from typing import Any, Self

from spamd.bayes.lesson import LABELS, READY_LESSONS, Label
from spamd.errors import StoreError
from spamd.health import Finding
from spamd.store.connection import Connection
from spamd.store.format import FORMAT, MODEL, TOKEN_BYTES


@dataclass(frozen=True, slots=True)
class Summary:
    """As made with no arguments, it stands for "no model yet"."""

    id: str = ""  # new when a model is first taught, and at each restore
    version: int = 0
    token: str = "0" * TOKEN_BYTES  # random for each version: after a failover, two histories can share a number
    journal_start: int = 0  # the version of the stored table of counts
    journal_size: int = 0
    lessons: dict[Label, int] = field(default_factory=lambda: dict.fromkeys(LABELS, 0))
    size: int = 0  # bytes in Redis, roughly
    last_lesson: dict[str, Any] | None = None  # time, label, source, account

    @property
    def ready(self) -> bool:
        return min(self.lessons.values()) >= READY_LESSONS

    def finding(self) -> Finding:
        lessons = f"{self.lessons['ham']:,} ham and {self.lessons['spam']:,} spam"
        if self.ready:
            return Finding("model", "ok", f"the model is ready, with {lessons}")
        text = f"the model is not ready, so it marks no spam: it has {lessons}, and needs {READY_LESSONS} of each"
        return Finding("model", "warning", text, "run `spamd train --spam PATH --ham PATH`, or add an [[imap]] account")

    def encode(self) -> dict[str, str]:
        return {"format": str(FORMAT)} | {name: json.dumps(getattr(self, name)) for name in self.__dataclass_fields__}

    @classmethod
    def decode(cls, record: dict[bytes, bytes]) -> Self:
        if not record:
            return cls()
        try:
            if (found := int(record[b"format"])) != FORMAT:
                raise StoreError(f"the model in Redis has format {found}, and this spamd reads {FORMAT}; upgrade spamd")
            return cls(**{name: json.loads(record[name.encode()]) for name in cls.__dataclass_fields__})
        except (KeyError, ValueError):
            raise damaged("its head record does not decode") from None


def damaged(cause: str) -> StoreError:
    return StoreError(
        f"the model in Redis is damaged: {cause}; set Redis's maxmemory-policy to noeviction, and run `spamd restore`"
    )


def summary(connection: Connection) -> Summary:
    with connection.use() as client:
        return Summary.decode(client.hgetall(MODEL))
