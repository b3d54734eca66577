"""Negation marking, as in sentiment analysis: "not good" must not count as "good"."""

import re

_NEGATED = r"(?i)(\b(?:not|no|never|cannot|neither|nor)|(?<=\w)n['’]t)\b([^.,;:!?]*)"
_WORD = r"\w+(?:['’-]\w+)*"


def mark_negation(text: str) -> str:
    """Puts `NOT_` before each word from an English negation up to the next punctuation.

    >>> mark_negation("Didn't like this movie, but I")
    "Didn't NOT_like NOT_this NOT_movie, but I"
    """
    return re.sub(_NEGATED, lambda found: found[1] + re.sub(_WORD, r"NOT_\g<0>", found[2]), text)
