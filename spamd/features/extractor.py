"""From a Message to its features. Each reader that is called here has fixed limits, so no message takes long."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from spamd.buckets import Buckets
from spamd.config.features import Features
from spamd.features import authentication
from spamd.features.header import HeaderFilter, read_headers, read_parts
from spamd.features.lexicon import SHIPPED, Lexicon
from spamd.features.links import read_links
from spamd.features.prose import read_prose
from spamd.features.route import read_route, route_of
from spamd.features.senders import read_recipients, read_senders
from spamd.features.sheet import FIELDS, MOST_PAGES, SIGNAL_NAMES, Sheet
from spamd.mail.message import Message

_MARKUP_CHARACTERS = 600


class Extractor:
    """Raises UsageError if the admin's lexicon can't be read."""

    signal_names = SIGNAL_NAMES

    def __init__(self, settings: Features) -> None:
        self._settings = settings
        self._lexicon = Lexicon(SHIPPED, *filter(None, [settings.lexicon_file]), negation=settings.negation)
        self._header_filter = HeaderFilter(settings.ignore_headers)

    def buckets(self, message: Message) -> Buckets:
        return self._read(message).buckets()

    def buckets_of_all(self, messages: Sequence[Message]) -> list[Buckets]:
        sheets = [self._read(*messages[at : at + MOST_PAGES]) for at in range(0, len(messages), MOST_PAGES)]
        return [buckets for sheet in sheets for buckets in sheet.pages()]

    def describe(self, message: Message) -> list[str]:
        """A readable text for each of `buckets(message).indices`."""
        return self._read(message).describe()

    def by_field(self, message: Message) -> dict[str, list[str]]:
        """The same texts, for each field."""
        sheet = self._read(message)
        texts, sizes = iter(sheet.describe()), sheet.buckets().sizes
        return {field: list(islice(texts, size)) for field, size in zip(FIELDS, sizes, strict=True)}

    def occurrences(self, message: Message) -> NDArray[np.uint32]:
        """The bucket of every feature as often as it occurs, in no useful order: for multinomial Naive Bayes."""
        return self._read(message).occurrences()

    def _read(self, *messages: Message) -> Sheet:
        sheet = Sheet(self._lexicon)
        for number, message in enumerate(messages):
            if number:
                sheet.turn_page()
            self._fill(sheet, message)
        return sheet

    def _fill(self, sheet: Sheet, message: Message) -> None:
        settings = self._settings
        route = route_of(message.headers, settings.site_networks)
        headers = self._header_filter.evidence(message.headers, route.place)
        first = dict(reversed(headers))
        read_prose(message, sheet, settings.negation)
        read_route(route, first.get(b"date", b""), sheet)
        read_links(message, read_senders(first, route, sheet), sheet)
        read_recipients(first, route, sheet)
        read_headers(headers, first, sheet)
        read_parts(message, sheet)
        if message.markup:
            sheet.words("markup", message.markup[:_MARKUP_CHARACTERS])
        if settings.authserv_ids:
            for result in authentication.results(message, settings.authserv_ids):
                sheet.signal("shape", f"{result.method} {result.outcome}")
