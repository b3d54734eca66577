"""SPF, DKIM and DMARC, as the site's own verifiers report them in `Authentication-Results` (RFC 8601)."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spamd.features.domains import domain_of
from spamd.mail.headers import addresses
from spamd.mail.message import Message

_METHODS = {"spf": "smtp.mailfrom", "dkim": "header.d", "dmarc": "header.from"}  # and where each names its domain
_OUTCOMES = ("pass", "fail", "softfail", "neutral", "none", "policy", "temperror", "permerror")
_MOST_BYTES = 4000  # of one header; a dozen signatures fit
_MOST_HEADERS = 8  # of trusted ones; a site has one to three verifiers


class Result(NamedTuple):
    method: str
    outcome: str
    domain: str


def results(message: Message, authserv_ids: Sequence[str]) -> list[Result]:
    """What the trusted verifiers found. They must remove incoming headers that bear their id, as the RFC demands."""
    trusted = {name.lower() for name in authserv_ids}
    values = [value.decode("latin-1").lower() for name, value in message.headers if name == b"authentication-results"]
    found = []
    for value in [value for value in values if any(name in value for name in trusted)][:_MOST_HEADERS]:
        verifier, *clauses = _clauses(value[:_MOST_BYTES])
        if len(value) > _MOST_BYTES:  # cut short, example.net.evil.example could read as example.net
            clauses = clauses[:-1]
        if verifier and verifier[0].strip('"') in trusted:
            found += [result for clause in clauses if (result := _result(clause))]
    return found


def authenticated_domain(message: Message, authserv_ids: Sequence[str]) -> str:
    """The domain of From, if a trusted verifier vouches for it; else ""."""
    authors = [author for name, value in message.headers if name == b"from" for _, author in addresses(value)]
    if len(authors) != 1:  # the verifier may have checked one, while the reader is shown another
        return ""
    domain = domain_of(authors[0])
    return domain if any(r.outcome == "pass" and r.domain == domain for r in results(message, authserv_ids)) else ""


def _clauses(value: str) -> Iterator[list[str]]:
    """The words between semicolons. Comments and quoted strings hold the sender's text, so they can't end a clause."""
    clause, depth, at = "", 0, 0
    outside, inside = re.compile(r'"(?:[^"\\]|\\.)*+"?|[(;]|[^"(;]+', re.S), re.compile(r"\\.?|[()]|[^\\()]+", re.S)
    while found := (inside if depth else outside).match(value, at):
        token, at = found[0], found.end()
        if depth or token == "(":
            depth += (token == "(") - (token == ")")
            clause += " "
        elif token == ";":
            yield _words(clause)
            clause = ""
        else:
            clause += "".join(token.split()) if token[0] == '"' else token
    yield _words(clause)


def _words(clause: str) -> list[str]:
    return " ".join(clause.split()).replace(" =", "=").replace("= ", "=", 1).split()


def _result(clause: list[str]) -> Result | None:
    method, _, outcome = (clause[0] if clause else "").partition("=")
    method = method.partition("/")[0]
    if method not in _METHODS or outcome not in _OUTCOMES:
        return None
    properties = {name: value for name, _, value in (word.partition("=") for word in reversed(clause))}
    identity = properties.get(_METHODS[method]) or (properties.get("header.i", "") if method == "dkim" else "")
    return Result(method, outcome, domain_of(identity.strip('"')))
