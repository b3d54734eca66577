import itertools

import pytest

from spamd.imap import learner
from tests.imap.site import Site, User
from tests.support.dovecot import Dovecot

_NAMES = [f"user{number}" for number in range(200)]


@pytest.fixture(scope="session")
def dovecot():
    """Shared, for the tests that neither stop it nor need settings of their own."""
    with Dovecot(_NAMES) as server:
        yield server


@pytest.fixture(scope="session")
def make_user(dovecot):
    names = iter(_NAMES)
    return lambda: User(dovecot, next(names))


@pytest.fixture
def user(make_user):
    made = make_user()
    with made.client:
        yield made


@pytest.fixture
def learn(tmp_path, redis_server, monkeypatch):
    """learn(block, ...) starts a learner. All of a test's learners share one Redis."""
    monkeypatch.setattr(learner, "PUBLISH_SECONDS", 0.02)
    monkeypatch.setattr(learner, "CLAIM_SECONDS", 0.1)
    sites, numbers = [], itertools.count()

    def start(*blocks):
        sites.append(Site(tmp_path / f"site{next(numbers)}", redis_server.url, blocks))
        return sites[-1].start()

    yield start
    for site in sites:
        site.stop()
