import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.bayes import adaptive
from spamd.bayes.adaptive import ONE, contributions, empty_counts, field_scales, to_score
from spamd.buckets import LEXICON_BUCKETS, Buckets

COUNTS = empty_counts()
COUNTS[: 2 * LEXICON_BUCKETS] = np.random.default_rng(0).integers(0, 3 * ONE, (2 * LEXICON_BUCKETS, 2))


def buckets_of(*fields):
    return Buckets(np.array([index for each in fields for index in sorted(each)], np.uint32), tuple(map(len, fields)))


def plain_contributions(fields):
    length = math.sqrt(sum(len(field) / (len(field) + adaptive.SMALL_FIELD) for field in fields))
    for field in fields:
        for bucket in sorted(field):
            ham, spam = COUNTS[bucket].tolist()
            prior = adaptive.LEXICON_PRIOR if bucket < LEXICON_BUCKETS else 0
            scale = adaptive.SHARPNESS / length / math.sqrt(len(field) + adaptive.SMALL_FIELD)
            yield scale * math.log((spam + prior + ONE) / (ham + ONE))


@given(st.lists(st.sets(st.integers(0, 3 * LEXICON_BUCKETS), max_size=40), max_size=6))
def test_contributions_are_scaled_log_ratios_of_smoothed_counts(fields):
    expected = list(plain_contributions(fields))
    assert contributions(COUNTS, buckets_of(*fields)).tolist() == pytest.approx(expected, abs=1e-5)


def test_an_unknown_feature_adds_nothing_and_a_lexicon_phrase_starts_as_spam():
    phrase, unknown = contributions(empty_counts(), buckets_of({0, LEXICON_BUCKETS}))
    assert phrase > 0 and unknown == 0


@pytest.mark.parametrize("sizes", [(3,), (5, 0, 8), (40, 900, 200, 7)])
def test_short_and_long_messages_are_on_one_scale(sizes):
    assert np.linalg.norm(field_scales(sizes).repeat(sizes)) == pytest.approx(adaptive.SHARPNESS)


def test_the_score_is_linear_and_five_at_the_threshold():
    assert [to_score(adaptive.SPAM_LOG_ODDS * times) for times in (-2, 0, 1)] == pytest.approx([-10, 0, 5])
