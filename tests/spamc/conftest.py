from functools import partial

import pytest

from tests.support.product import Spamd
from tests.support.system import free_port


def with_door(make, allow_tell=False, **sections):
    port = free_port()
    spamd = make(spamc={"listen": f"127.0.0.1:{port}", "allow_tell": allow_tell}, **sections)
    spamd.spamc_port = port
    return spamd


@pytest.fixture(scope="package")
def ready(tmp_path_factory):
    """A trained daemon, shared by the tests that leave it as it was."""
    make = partial(Spamd, tmp_path_factory.mktemp("ready"))
    with with_door(make, allow_tell=True, policy={"block_senders": ["blocked.example"]}).train() as spamd:
        yield spamd


@pytest.fixture
def make_door(make_spamd):
    return lambda **sections: with_door(make_spamd, **sections).start()
