"""From a Message to the buckets that the model counts. No I/O, but for reading the lexicon once."""

from spamd.features.authentication import authenticated_domain
from spamd.features.extractor import Extractor
from spamd.features.sheet import FIELDS

__all__ = ["FIELDS", "Extractor", "authenticated_domain"]
