from pathlib import Path

import fakeredis
import pytest

from spamd.config import Config
from spamd.filter.scanner import Arrival, Scanner
from spamd.store.connection import Connection
from spamd.store.mirror import Mirror
from tests.support.samples import gtube, ham


@pytest.fixture
def scanner():
    mirror = Mirror(Connection(fakeredis.FakeRedis(), "Redis"))
    mirror.refresh()
    return Scanner(Config(state_dir=Path()), mirror)


def test_a_message_that_breaks_the_scoring_is_unscanned_and_logged(scanner, monkeypatch, caplog):
    assert scanner.scan(ham()).label != "unscanned"
    monkeypatch.setattr("spamd.filter.scanner.contributions", lambda *_: 1 / 0)
    assert scanner.scan(ham()).label == "unscanned"
    assert "could not be scored" in caplog.text


def test_messages_scanned_together_keep_their_own_verdicts_though_one_breaks(scanner):
    for second, label in ((ham(1), "ham"), (None, "unscanned")):
        verdicts = scanner.scan_all([Arrival(gtube()), Arrival(second), Arrival(ham())])
        assert [verdict.label for verdict in verdicts] == ["spam", label, "ham"]
        assert verdicts[2].buckets.indices.tolist() == scanner.scan(ham()).buckets.indices.tolist()
