import doctest
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import CategoricalNB, MultinomialNB

from spamd.bayes import Binary, Categorical, Multinomial

labels = st.sampled_from("wxyz")
smoothings = st.sampled_from([1.0, 0.1, 2.5])
texts = st.lists(st.tuples(st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=12), labels), min_size=1)
rows = st.lists(st.tuples(st.tuples(st.integers(0, 1), st.integers(0, 2), st.integers(0, 4)), labels), min_size=1)


@pytest.mark.parametrize("kind", [Multinomial, Binary])
@given(examples=texts, question=st.lists(st.sampled_from("abcdefghi")), smoothing=smoothings)
def test_text_probabilities_equal_scikit_learns(kind, examples, question, smoothing):
    counter = CountVectorizer(analyzer=list, binary=kind is Binary)
    tokens, classes = zip(*examples, strict=True)
    oracle = MultinomialNB(alpha=smoothing).fit(counter.fit_transform(tokens), classes)
    asked = counter.transform([question])
    model = kind(smoothing).learn_all(examples)

    def by_class(values):
        return pytest.approx(dict(zip(oracle.classes_, values[0], strict=True)), rel=1e-9)

    assert model.probabilities(question) == by_class(oracle.predict_proba(asked))
    assert model.log_scores(question) == by_class(oracle.predict_joint_log_proba(asked))
    likelihoods = {label: model.log_likelihood(question, label) for label in model.labels}
    assert likelihoods == by_class(asked @ oracle.feature_log_prob_.T)


@given(examples=rows, smoothing=smoothings)
def test_categorical_probabilities_equal_scikit_learns(examples, smoothing):
    table, classes = zip(*examples, strict=True)
    coded = np.transpose([np.unique(column, return_inverse=True)[1] for column in np.transpose(table)])
    oracle = CategoricalNB(alpha=smoothing).fit(coded, classes)
    model = Categorical(smoothing).learn_all(examples)
    for row, expected in zip(table, oracle.predict_proba(coded), strict=True):
        assert model.probabilities(row) == pytest.approx(dict(zip(oracle.classes_, expected, strict=True)))


def test_a_long_text_does_not_underflow():
    model = Multinomial().learn_all([(["a", "a", "b"], 1), (["b", "b", "a"], 2)])
    assert model.probabilities(["a", "b"] * 50_000 + ["a"]) == pytest.approx({1: 0.6, 2: 0.4})


def test_a_missing_attribute_and_an_unknown_value_are_left_out():
    model = Categorical(0).learn_all([({"size": "big", "hue": "red"}, 1), ({"size": "small"}, 1)])
    assert model.log_likelihood({"hue": "red"}, 1) == 0
    assert model.log_likelihood({"size": "big", "hue": "green"}, 1) == pytest.approx(math.log(1 / 2))


def test_unsmoothed_a_token_that_a_class_never_had_rules_it_out():
    model = Multinomial(0).learn_all([(["a"], 1), (["b"], 2), ([], 3)])
    assert model.probabilities(["a"]) == {1: 1, 2: 0, 3: 0}
    with pytest.raises(ValueError, match="set smoothing above 0"):
        model.classify(["a", "b"])


def test_a_pickled_model_goes_on_learning():
    model = pickle.loads(pickle.dumps(Binary().learn_all([(iter(["a"]), 1)])))
    model.learn(iter(["b"]), 2)
    assert [model.classify(iter([token])) for token in "ab"] == [1, 2]


def test_misuse_is_named_and_changes_nothing():
    model = Multinomial()
    with pytest.raises(TypeError, match="split it into tokens"):
        model.learn("plain text", 1)
    with pytest.raises(TypeError, match="unhashable"):
        model.learn(["a", []], 1)
    with pytest.raises(ValueError, match="nothing was learned"):
        model.classify(["a"])
    with pytest.raises(ValueError, match="no example of 1"):
        model.log_likelihood(["a"], 1)
    with pytest.raises(ValueError, match="from 0 up"):
        Categorical(-1)


def test_the_examples_in_the_manual_give_what_it_shows():
    page = Path(__file__).parents[2] / "docs" / "library.md"
    outcome = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert outcome.attempted and not outcome.failed
