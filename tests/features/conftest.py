import pytest

from spamd.config.features import Features
from spamd.features import FIELDS, Extractor
from spamd.mail.reader import read


@pytest.fixture(scope="session")
def features():
    """features(raw, **settings) is the set of readable features in each field; under "all", those of every field."""

    def describe(raw, received=b"", **settings):
        extractor, message = Extractor(Features(**settings)), read(raw, received)
        fields = extractor.by_field(message)
        assert tuple(fields) == FIELDS
        return {name: set(texts) for name, texts in fields.items()} | {"all": set().union(*fields.values())}

    return describe


@pytest.fixture(scope="session")
def mail():
    """mail(text, header...) is a message in UTF-8, or in `charset`."""

    def make(text="Hello.", *headers, subject="Hi", kind="plain", charset="utf-8"):
        lines = [*headers, f"Subject: {subject}", f"Content-Type: text/{kind}; charset={charset}", "", text]
        return "\r\n".join(lines).encode(charset)

    return make
