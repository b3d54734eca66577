from pathlib import Path

import fakeredis

from spamd.config import Config
from spamd.filter.scanner import Scanner
from spamd.store.connection import Connection
from spamd.store.mirror import Mirror
from tests.support.samples import ham


def test_a_message_that_breaks_the_scoring_is_unscanned_and_logged(monkeypatch, caplog):
    mirror = Mirror(Connection(fakeredis.FakeRedis(), "Redis"))
    mirror.refresh()
    scanner = Scanner(Config(state_dir=Path()), mirror)
    assert scanner.scan(ham()).label != "unscanned"
    monkeypatch.setattr("spamd.filter.scanner.contributions", lambda *_: 1 / 0)
    assert scanner.scan(ham()).label == "unscanned"
    assert "could not be scored" in caplog.text
