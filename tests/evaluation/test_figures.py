import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from spamd.evaluation.figures import Results, confusion, roc_area_above, spam_missed
from spamd.evaluation.trial import Result

scores = st.lists(st.integers(-5, 5), min_size=1, max_size=40).map(np.array)


@given(scores, scores)
def test_the_area_above_the_curve_is_scikit_learns(ham, spam):
    area = roc_auc_score([0] * len(ham) + [1] * len(spam), [*ham, *spam])
    assert roc_area_above(ham, spam) == pytest.approx(100 * (1 - area), abs=1e-9)


@given(scores, scores, st.sampled_from([0.1, 10, 50]))
def test_spam_missed_is_the_least_at_any_threshold_that_loses_no_more_ham(ham, spam, lost):
    allowed = [threshold for threshold in range(-5, 7) if 100 * np.sum(ham >= threshold) <= lost * len(ham)]
    assert spam_missed(ham, spam, lost) == pytest.approx(100 * np.mean(spam < min(allowed)))


def test_the_confusion_table_leaves_out_the_first_tenth_and_what_came_before_ready_or_was_unreadable():
    early = [Result("ham", 9.0, "spam", True), Result("spam", 9.0, "unsure", False)]
    later = [Result("ham", -3.0, "ham", True)] * 6 + [Result("spam", 0.5, "unsure", True)]
    results = Results.of([*early, *later, Result("spam", 99.0, "spam", True), Result("ham", 0.0, "unscanned", True)])
    assert confusion(results.settled(), 15)[1:] == [
        ["ham", "6 (100.00%)", "0 (0.00%)", "0 (0.00%)", "0 (0.00%)"],
        ["spam", "0 (0.00%)", "1 (50.00%)", "1 (50.00%)", "1 (50.00%)"],
    ]
