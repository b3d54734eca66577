"""Comparing the names of hosts."""

_REGISTRIES = frozenset(("ac", "co", "com", "edu", "go", "gob", "gov", "ne", "net", "or", "org"))


def domain_of(address: str) -> str:
    return address.rpartition("@")[2].lower().rstrip(".")


def site_of(host: str) -> str:
    """The part of a name that its owner registered, near enough: example.com, example.co.uk."""
    labels = host.rstrip(".").rsplit(".", 3)
    under_registry = len(labels) > 2 and len(labels[-1]) == 2 and labels[-2] in _REGISTRIES
    return ".".join(labels[-3:] if under_registry else labels[-2:])
