import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.product import Spamd
from tests.support.redis_server import RedisServer
from tests.support.system import unpack_corpus

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"no test may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def make_spamd(tmp_path):
    """Makes installations, not yet started, and stops them afterwards."""
    made = []

    def make(**sections):
        made.append(Spamd(tmp_path / f"spamd{len(made)}", **sections))
        return made[-1]

    yield make
    for spamd in made:
        spamd.stop()


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """corpus(name) is its folder. A test that takes this is marked `corpora`."""
    folder = tmp_path_factory.mktemp("corpora")
    return lambda name: unpack_corpus(name, folder)
