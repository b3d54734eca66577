import pytest

from tests.support.product import Spamd
from tests.support.system import free_port


def with_door(folder, allow_tell=False, **sections):
    port = free_port()
    spamd = Spamd(folder, spamc={"listen": f"127.0.0.1:{port}", "allow_tell": allow_tell}, **sections)
    spamd.spamc_port = port
    return spamd


@pytest.fixture(scope="package")
def ready(tmp_path_factory):
    """A trained daemon, shared by the tests that leave it as it was."""
    with with_door(tmp_path_factory.mktemp("ready"), True, policy={"block_senders": ["blocked.example"]}).train() as it:
        yield it


@pytest.fixture
def make_door(tmp_path):
    made = []

    def make(**sections):
        made.append(with_door(tmp_path / f"door{len(made)}", **sections))
        return made[-1].start()

    yield make
    for spamd in made:
        spamd.stop()
