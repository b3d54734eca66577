"""A streaming Naive Bayes spam filter."""

__version__ = "0.1.0"
