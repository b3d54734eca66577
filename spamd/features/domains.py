"""Comparing the names of hosts."""

import re

from spamd.features.folding import fold

_NAMING_CHARACTERS = 100
_REGISTRIES = frozenset(("ac", "co", "com", "edu", "go", "gob", "gov", "ne", "net", "or", "org"))
# A bare name counts only with a common ending, so that "J.Smith" and "report.pdf" name no host.
_NAMED = re.compile(r"(?:@|://|\bwww\.)([\w-]+\.[\w.-]+)|(?<![\w.-])([\w.-]+\.(?:com|net|org|gov))\b(?![.@]\w)")


def domain_of(address: str) -> str:
    return address.rpartition("@")[2].lower().rstrip(".")


def site_of(host: str) -> str:
    """The part of a name that its owner registered, near enough: example.com, example.co.uk."""
    labels = host.rstrip(".").rsplit(".", 3)
    under_registry = len(labels) > 2 and len(labels[-1]) == 2 and labels[-2] in _REGISTRIES
    return ".".join(labels[-3:] if under_registry else labels[-2:])


def is_within(host: str, site: str) -> bool:
    return host == site or host.endswith(f".{site}")


def named_site(text: str) -> str:
    """The site that a reader would take a display name or a link's text to stand for; "" if none."""
    found = _NAMED.search(fold(text[:_NAMING_CHARACTERS]).text.lower())
    return site_of(found[1] or found[2]) if found else ""
