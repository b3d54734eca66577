import logging
import ssl
from types import SimpleNamespace

import pytest
import trustme

from tests.smtp.door import Door
from tests.support.next_hop import NextHop


@pytest.fixture
def hop():
    with NextHop() as next_hop:
        yield next_hop


@pytest.fixture
def make_door(tmp_path, hop, caplog):
    """Keywords are keys of [smtp]. The test fails if the relay logs a traceback, unless it clears `caplog`."""
    made = []

    def make(policy=None, **smtp):
        made.append(Door(tmp_path / f"door{len(made)}", smtp={"next_hop": hop.url} | smtp, policy=policy or {}))
        return made[-1]

    yield make
    for door in made:
        door.stop()
    records = caplog.get_records("call") + caplog.records
    assert not [r.getMessage() for r in records if r.exc_info or (r.name == "asyncio" and r.levelno > logging.INFO)]


@pytest.fixture
def door(make_door):
    return make_door()


@pytest.fixture
def certificates(tmp_path):
    """An authority (`ca_file`, `client`), and a certificate of its for 127.0.0.1 (`pem`, `server`)."""
    authority = trustme.CA()
    made = SimpleNamespace(authority=authority, ca_file=tmp_path / "ca.pem", pem=tmp_path / "server.pem")
    authority.cert_pem.write_to_path(made.ca_file)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(made.pem)
    made.client = ssl.create_default_context(cafile=made.ca_file)
    made.server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    made.server.load_cert_chain(made.pem)
    return made
