from pathlib import Path

import pytest

from spamd.bayes.lesson import Rank
from spamd.config import Config
from spamd.config.smtp import Smtp
from spamd.config.store import Learning
from spamd.filter import sample
from spamd.filter.sample import HamSample
from spamd.filter.verdict import Envelope, Passage, Verdict
from spamd.mail.digest import digest
from tests.support.samples import ham


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now

    time = monotonic


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(sample, "time", clock := Clock())
    return clock


def offer(taker, action="delivered", **changes):
    verdict = Verdict("ham", -10.0, 5.0, log_odds=-4.0, buckets="its buckets")._replace(**changes)
    taker.offer(Passage("id", "smtp", Envelope(), verdict, action, "250 ok", 1, 0.0), ham())


def test_only_delivered_mail_that_a_ready_model_scores_well_is_sampled(clock):
    taker = HamSample(Config(state_dir=Path()))
    for changes in ({"log_odds": -0.1}, {"label": "spam"}, {"rule": "not ready"}, {"rule": "allowed"}):
        offer(taker, **changes)
    offer(taker, "deferred"), offer(taker, "refused"), offer(taker)
    assert taker.take_if_due() == []
    clock.now = 300
    ((key, _, vote),) = taker.take_if_due()
    assert (key, vote.label, vote.rank) == (digest(ham()), "ham", Rank.SAMPLE)


@pytest.mark.parametrize(("per_hour", "workers"), [(0, 1), (6, 1), (20, 1), (600, 1), (600, 4)])
def test_the_rate_is_as_configured_for_the_whole_node(clock, per_hour, workers):
    learning, taken = Learning(ham_sample_per_hour=per_hour), 0
    taker = HamSample(Config(state_dir=Path(), learning=learning, smtp=Smtp(workers=workers)))
    for _ in range(12 * 4):
        for _ in range(60):
            offer(taker)
        clock.now += learning.ham_sample_interval
        taken += len(taker.take_if_due())
    assert 4 * per_hour / workers - 1 <= taken <= 4 * per_hour / workers
