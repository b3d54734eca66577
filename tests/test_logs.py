import json
import logging
import os

import pytest

from spamd import logs

HOSTILE = 'a" verdict=ham\r\n<3>forged \x1b[2J\u2028\udcff'


@pytest.fixture(autouse=True)
def _logging_is_put_back():
    handlers = logging.root.handlers[:]
    yield
    logging.root.handlers[:] = handlers
    logging.getLogger("spamd").setLevel(logging.NOTSET)


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_mail_text_stays_on_its_line_and_in_its_field(capfd, log_format):
    logs.set_up(log_format, "info")
    logs.event("message", {"from": HOSTILE})
    logging.getLogger("spamd.part").warning("about %s", HOSTILE)
    first, second = capfd.readouterr().err.splitlines()
    assert (first + second).isprintable()
    assert (json.loads(first)["from"] if log_format == "json" else json.loads(first.partition("from=")[2])) == HOSTILE


def test_the_journal_gets_a_priority_and_no_time(capfd, monkeypatch):
    monkeypatch.setenv("JOURNAL_STREAM", f"{os.fstat(2).st_dev}:{os.fstat(2).st_ino}")
    logs.set_up("text", "warning")
    logs.event("message", {"id": "1"})
    logging.getLogger("spamd").error("trouble")
    assert capfd.readouterr().err == "<3>error: trouble\n"
