"""What is read in a message, and into which field."""

from spamd.buckets import Buckets
from spamd.config.features import Features
from spamd.features.folding import fold
from spamd.features.lexicon import SHIPPED, Lexicon
from spamd.features.sheet import SIGNAL_NAMES, Sheet
from spamd.mail.message import Message

_WHO = (b"from", b"to", b"cc", b"reply-to", b"sender")


class Extractor:
    signal_names = SIGNAL_NAMES

    def __init__(self, settings: Features) -> None:
        self._lexicon = Lexicon(SHIPPED, *filter(None, [settings.lexicon_file]))

    def buckets(self, message: Message) -> Buckets:
        return self._read(message).buckets()

    def describe(self, message: Message) -> list[str]:
        return self._read(message).describe()

    def _read(self, message: Message) -> Sheet:
        sheet = Sheet(self._lexicon)
        subject = fold(message.subject[:300]).text
        sheet.words("subject", subject)
        sheet.grams("subject-grams", subject.encode(errors="replace")[:200])
        if subject.isupper():
            sheet.signal("subject", "all-caps subject")
        text = fold(" ".join(message.text[:4000].split())).text
        sheet.words("body", text[: 1700 if text.isascii() else 600])
        sheet.words("links", " ".join(target[:100] for target, _ in message.links[:8]))
        sheet.words("markup", message.markup[:600])
        for name, value in message.headers[:60]:
            if name not in (b"subject", b"date", b"return-path") and b"127.0.0.1" not in value:
                field = "route" if name == b"received" else "who" if name in _WHO else "headers"
                sheet.words(field, value[:150].decode("latin-1"), name)
                if field != "route":
                    sheet.fact("shape", "header", name.decode("latin-1"))
        for part in message.parts[:10]:
            sheet.fact("shape", "part", f"{part.content_type} {part.charset} {part.encoding}")
        return sheet
