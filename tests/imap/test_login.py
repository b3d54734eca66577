"""Ways in, refusals, and what `doctor` says of them."""

import shlex
import sys

import pytest

from spamd.imap import login, probe
from tests.imap.site import SPAM, Site
from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.samples import spam
from tests.support.system import free_port, wait_for


@pytest.fixture
def examine(tmp_path):
    def lines(block):
        config = Site(tmp_path / "site", "redis://127.0.0.1:1", [block]).config  # Redis is not asked
        return [f"{finding.level} {finding}" for finding in probe.examine(config)]

    return lines


@pytest.mark.parametrize("security", ["tls", "starttls"])
def test_over_tls_it_learns_and_the_certificate_must_be_trusted(dovecot, user, learn, examine, security):
    keys = {"security": security, "port": dovecot.tls_port if security == "tls" else dovecot.port}
    site = learn(user.block(**keys, ca_file=dovecot.ca_file)).settle()
    assert site.taught(user.has(spam(), "Junk")) == SPAM
    for wrong in ({}, {"ca_file": dovecot.ca_file, "host": "localhost"}):
        (line,) = examine(user.block(**keys, **wrong))
        assert line.startswith(f"failure {user.name}: the certificate of the IMAP server")


def test_a_token_comes_from_a_file_or_from_a_command_that_is_told_the_account(dovecot, user, examine):
    script = f"import os; print({PASSWORD!r} if os.environ['IMAP_ACCOUNT'] == {user.name!r} else 'stale')"
    command = shlex.join([sys.executable, "-c", script])
    ok = f"ok {user.name}: logged in to 127.0.0.1:{dovecot.port}, Junk is Junk, Trash is Trash"
    assert examine(user.block(password_file=None, token_file=dovecot.folder / "password")) == [ok]
    good, bad = examine(
        dovecot.master_block(password_file=None, token_command=command, accounts=[user.name, "user199"])
    )
    assert good == ok
    assert bad.startswith("failure user199: the IMAP server") and "stale" not in bad


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"port": free_port()}, "is unreachable (Connection refused); start it"),
        ({"security": "tls"}, 'does not speak TLS; set security to "starttls"'),
        ({"security": "tls", "ca_file": __file__}, "no certificate in it"),
        ({"password_file": "/missing/password"}, "/missing/password: No such file"),
        ({"password_file": __file__}, "put the secret alone on one line"),
        ({"password_file": None, "token_command": "false"}, "token_command ended with exit code 1"),
        ({"password_file": None, "token_command": "/missing/program"}, "No such file"),
        ({"accounts_file": "/missing/accounts"}, "/missing/accounts: No such file"),
        ({"spam_report_folders": ["Reports/Spam"]}, "sees no folder Reports/Spam; create it"),
        ({"ignored_folders": ["Junk"]}, "there is no Junk folder; create one"),
    ],
)
def test_doctor_names_the_cause_and_the_fix(user, examine, keys, words):
    line = examine(user.block(**keys))[-1]
    assert words in line and not line.startswith("ok")


def test_unknown_accounts_are_named_and_do_not_hold_up_the_others(dovecot, user, examine):
    gone = [f"gone{number}" for number in range(4)]
    bad, good = examine(dovecot.master_block(accounts=[*gone, user.name], max_connections=1))
    assert bad.startswith(f"failure {', '.join(gone)}: ") and bad.endswith("take it off the list")
    assert good.startswith(f"ok {user.name}: ")


def refusals(dovecot):
    return dovecot.log().count("auth failed")


def test_a_wrong_password_is_named_tried_once_and_never_logged_and_a_new_one_is_tried_at_once(learn, tmp_path, caplog):
    (file := tmp_path / "password").write_text("pässword-that-is-wrong\n")
    with Dovecot() as dovecot:
        site = learn(dovecot.block(password_file=file), dovecot.block("bob"))
        detail = site.reaches("refused", "alice").detail
        (watcher,) = (each for each in site.learner._watchers.values() if each.account.name == "alice")
        wait_for(lambda: watcher._failures >= 3 and refusals(dovecot))
        assert refusals(dovecot) == 1
        assert "IMAP account alice: " in caplog.text
        assert "that-is-wrong" not in detail + caplog.text
        site.reaches("watching", "bob")
        file.write_text(PASSWORD + "\r\n")
        site.reaches("watching", "alice")


def test_a_wrong_master_password_is_not_tried_for_every_account(learn):
    names = [f"user{number}" for number in range(30)]
    with Dovecot(names) as dovecot:
        site = learn(dovecot.master_block(accounts=names, password_file=dovecot.folder / "password"))
        for name in names:
            site.reaches("refused", name)
        wait_for(lambda: refusals(dovecot) >= login.SUSPECT_AFTER)
        assert refusals(dovecot) == login.SUSPECT_AFTER


def test_a_refused_login_is_tried_again_after_the_pause(learn, monkeypatch):
    monkeypatch.setattr(login, "FIRST_PAUSE", 0.1)
    with Dovecot() as dovecot:
        site = learn(dovecot.block("carol"))
        site.reaches("refused", "carol")
        with (dovecot.folder / "users").open("a") as users:
            users.write(f"carol:{{PLAIN}}{PASSWORD}::::::\n")
        site.reaches("watching", "carol")
