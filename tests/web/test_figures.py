import numpy as np
import pytest

from spamd.health import Finding
from spamd.store.history import SPANS, Chart, tally_of
from spamd.web.charts import figures
from spamd.web.headline import headline, traffic_findings

RELAY = Finding("relay", "ok", "the relay runs")


def tally(*groups):
    """Of (how many, verdict, action)."""
    verdicts, actions = zip(
        *[(verdict, action) for count, verdict, action in groups for _ in range(count)], strict=True
    )
    return tally_of(verdicts, actions, [0.0] * len(verdicts), [0.001] * len(verdicts))


def figures_of(*tallies):
    return figures(Chart(list(range(len(tallies))), np.array(tallies), np.zeros((len(tallies), 2), int)), SPANS["hour"])


def test_quantiles_of_time_are_close_to_the_exact_ones():
    seconds = np.random.default_rng(1).lognormal(-6, 1, 5000)
    busy = tally_of(["ham"] * 5000, ["delivered"] * 5000, [0.0] * 5000, seconds.tolist())
    found = figures_of(busy, busy * 0)
    assert [found["totals"]["p50"], found["totals"]["p99"]] == pytest.approx(np.quantile(seconds, [0.5, 0.99]), rel=0.1)
    assert found["series"]["p50"] == [found["totals"]["p50"], None]


def test_a_score_at_a_threshold_is_above_it_and_unscanned_mail_has_none():
    counted = tally_of(["unsure", "spam", "spam", "unscanned"], ["delivered"] * 4, [4.9, 5.0, 1000.0, 0.0], [1e9] * 4)
    scores = figures_of(counted)["scores"]
    by_start = {start: count for start, count in zip([None, *scores["edges"]], scores["counts"], strict=True) if count}
    assert by_start == {4: 1, 5: 1, scores["edges"][-1]: 1}


def test_ham_at_its_threshold_is_drawn_below_it():
    scores = figures_of(tally_of(["ham", "ham", "unsure"], ["delivered"] * 3, [0.0, -0.9, 0.0], [1.0] * 3))["scores"]
    assert scores["counts"][scores["edges"].index(0) :][:2] == [2, 1]


def test_the_headline_names_what_stops_mail_before_all_else():
    findings = [
        RELAY,
        Finding("model", "warning", "the model is young"),
        Finding("redis", "failure", "R is down", "start R"),
    ]
    assert headline(findings, quiet=False) == ("failure", "Mail is flowing, but R is down.", "start R")
    findings.append(Finding("next hop", "failure", "N is down", "start N"))
    assert headline(findings, quiet=False) == ("failure", "Mail is not flowing: N is down.", "start N")


def test_a_next_hop_that_answers_but_takes_little_is_noticed():
    assert traffic_findings(tally((4, "ham", "deferred"))) == []
    assert traffic_findings(tally((9, "ham", "refused"), (90, "ham", "delivered"), (900, "spam", "rejected"))) == []
    found = traffic_findings(tally((9, "ham", "deferred"), (1, "ham", "delivered"), (900, "spam", "rejected")))
    assert headline([RELAY, *found], quiet=False).text.startswith(
        "Mail may be held up: the next hop did not take 9 of 10"
    )


def test_unscanned_mail_is_noticed():
    (found,) = traffic_findings(tally((1, "unscanned", "delivered"), (9, "ham", "delivered")))
    assert found.text == "1 of 10 messages in the last 5 minutes passed unscanned"
