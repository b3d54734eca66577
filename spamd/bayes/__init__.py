"""Naive Bayes, with no I/O. The names here are the public library; the filter's own model is in `adaptive`."""

from spamd.bayes.textbook import Binary, Categorical, Multinomial

__all__ = ["Binary", "Categorical", "Multinomial"]
