"""A message as the model sees it: the one value that `features` makes and `bayes` takes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TABLE_SIZE = 1 << 20  # part of the stored format
LEXICON_BUCKETS = 1 << 12  # the lowest buckets are kept for lexicon hits, which start with a prior count of spam
FIRST_SIGNAL_BUCKET = TABLE_SIZE - (1 << 15)  # the highest are kept for named signals, which hold no text of a message


class Buckets(NamedTuple):
    """The hashed features of one message, field after field; distinct and sorted within a field."""

    indices: NDArray[np.uint32]
    sizes: tuple[int, ...]  # how many of `indices` each field holds, in the order of `features.FIELDS`; may be 0
