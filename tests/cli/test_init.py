import os
import pty
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from imapclient import IMAPClient

from spamd.config.load import Sources, load
from spamd.deploy import shipped
from tests.support.dovecot import Dovecot
from tests.support.system import need
from tests.support.systemd import exposure, faults


class Init:
    def __init__(self, folder):
        self.folder, self.file = folder, folder / "config.toml"

    def __call__(self, *flags, answers=None, exit_code=0):
        command = [sys.executable, "-m", "spamd", "init", "--config", self.file, *flags]
        keyboard, terminal = pty.openpty()
        with os.fdopen(keyboard, "w") as keys, os.fdopen(terminal) as screen:
            print(*answers or (), sep="\n", end="\n\x04", file=keys, flush=True)
            stdin = subprocess.DEVNULL if answers is None else screen
            done = subprocess.run(command, stdin=stdin, capture_output=True, text=True, umask=0o077)
        assert done.returncode == exit_code and "Traceback" not in done.stderr, done.stderr
        return done

    def config(self):
        return load(Sources(self.file), {})

    def read(self, name):
        return (self.folder / name).read_text()


@pytest.fixture
def init(tmp_path):
    return Init(tmp_path / "etc")


@pytest.mark.parametrize(
    ("flags", "position", "script"),
    [
        ([], "after-queue", "after-queue"),
        (["--position", "Before-Queue", "--reject"], "before-queue", "before-queue"),
        (["--position", "front", "--domain", "example.org"], "front", "front"),
        (["--next-hop", "lmtp+unix:///run/dovecot/lmtp"], "after-queue", "lmtp"),
    ],
)
def test_each_position_gets_a_valid_configuration_its_shipped_files_and_a_sound_unit(init, flags, position, script):
    said = init(*flags).stdout
    assert init.config().smtp.position == position
    assert "state_dir" in tomllib.loads(init.read("config.toml"))
    assert init.read("postfix.sh") == shipped(f"config/postfix/{script}.sh").read_text()
    assert init.read("spam-to-junk.sieve") == shipped("config/dovecot/spam-to-junk.sieve").read_text()
    assert faults(init.folder) == "" and exposure(init.folder / "spamd-relay.service") <= 1.5
    is_front = position == "front"
    assert ("\nAmbientCapabilities=CAP_NET_BIND_SERVICE" in init.read("spamd-relay.service")) == is_front
    assert (said.index("postfix reload") < said.index("systemctl enable")) == is_front
    for path in [init.folder, *init.folder.iterdir()]:
        assert path.stat().st_mode & 0o004 and str(path) in said.partition("Next:")[2]


def test_the_chosen_ports_go_into_the_snippets(init):
    init("--listen", "127.0.0.1:10026", "--next-hop", "smtp://127.0.0.1:10025", "--spamc", "127.0.0.1:783")
    script = init.read("postfix.sh")
    assert "content_filter=spamd:[127.0.0.1]:10026" in script and "service 127.0.0.1:10025 inet" in script
    assert "127.0.0.1 783\n" in init.read("exim-main.conf") and "-p 783 " in init.read("procmailrc")
    assert "\nAmbientCapabilities=CAP_NET_BIND_SERVICE" in init.read("spamd-relay.service")


@pytest.mark.parametrize("hop", ["smtp://mail.example.org", "smtp://127.0.0.1:25", "maildir:///srv/mail"])
def test_no_postfix_script_is_written_where_it_would_be_wrong(init, hop):
    assert "Have your mail server send to 127.0.0.1:10025" in init("--next-hop", hop).stdout
    assert not (init.folder / "postfix.sh").exists()


def test_the_spamc_position_has_the_snippets_of_exim_and_none_of_postfix(init):
    assert "exim-data-acl.conf" in init("--position", "spamc").stdout
    assert str(init.config().spamc.listen) == "127.0.0.1:7830" and not (init.folder / "postfix.sh").exists()


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ("", "sieve_before"),
        ("sieve_before = /site\nsieve_before2 = /other", "sieve_before3"),
        ("sieve_before = /site\nsieve_before2 = /etc/dovecot/spam-to-junk.sieve", "sieve_before2"),
        ("}}} unreadable", None),
    ],
)
def test_the_sieve_rule_takes_the_place_of_no_other(init, tmp_path, monkeypatch, settings, name):
    need("doveconf", "dovecot-core")
    (tmp_path / "dovecot.conf").write_text(f"ssl = no\nplugin {{\n{settings}\n}}\n")
    monkeypatch.setenv("CONFIG_FILE", str(tmp_path / "dovecot.conf"))
    assert ("if `doveconf -n` shows a sieve_before" in init().stdout) == (name is None)
    assert re.findall(r"(?m)^ *(sieve_before\d*) =", init.read("99-spamd.conf")) == [name or "sieve_before"]


def test_a_master_user_gets_every_step_and_its_passdb(init, tmp_path):
    said = init("--imap-host", "127.0.0.1", "--imap-user", "spamd", "--imap-accounts", tmp_path / "accounts").stdout
    steps = [
        "accounts, one login a line",
        "09-spamd-master.conf /etc",
        "enable --now",
        "sievec",
        "sieve_files_spam = true",
    ]
    assert sorted(steps, key=said.rindex) == steps
    dovecot = Dovecot()
    settings, here = dovecot.folder / "dovecot.conf", str(dovecot.folder)
    settings.write_text(init.read("09-spamd-master.conf").replace("/etc/dovecot", here) + settings.read_text())
    store = re.search("hash=.*", said)[0].replace("/etc/dovecot", here).replace("sudo ", "")
    store = store.replace("doveadm pw", f"doveadm -c {settings} pw -p sesame")
    subprocess.run(["sh", "-c", store.replace("-g dovecot", "") if os.geteuid() else store], check=True)
    with dovecot, IMAPClient("127.0.0.1", dovecot.port, ssl=False, timeout=60) as client:
        client.plain_login("spamd", "sesame", "alice")
        assert client.folder_exists("INBOX")


def test_the_sandbox_lets_the_service_reach_its_folders(tmp_path):
    init, state = Init(tmp_path / "my 100% site"), tmp_path / ("long" * 30)
    init("--state-dir", state, "--next-hop", "maildir:///srv/mail")
    assert faults(init.folder) == ""
    for name in ("spamd-relay.service", "spamd-relay-backup.service"):
        unit = init.read(name)
        assert f'--config "{tmp_path}/my 100%% site/config.toml"\n' in unit
        assert re.findall("BindPaths=(.*)", unit) == [str(state), "/srv/mail"]
        assert "PrivateTmp=yes" not in unit  # so long a state folder has its Redis socket in /tmp
        assert not re.search(r"StateDirectory=spamd-relay\s", unit)


def test_questions_are_asked_again_until_the_answer_will_do(init):
    answers = ["9", " Front ", "nowhere", "", "", "example.org, example.net", "maybe", "Y", "imap.example.org", "ann"]
    asked = init(answers=answers).stderr
    assert all(hint in asked for hint in ("a number from 1", "not a next hop", "needs domains", "yes or no"))
    config = init.config()
    assert (config.smtp.listen.port, config.smtp.domains) == (25, ("example.org", "example.net"))
    assert config.policy.reject and (config.imap[0].user, config.imap[0].security) == ("ann", "tls")


def test_enter_takes_every_default_and_no_answer_writes_nothing(init):
    assert "nothing was written" in init(answers=[], exit_code=2).stderr and not init.folder.exists()
    init(answers=["", "", ""])
    assert (init.config().smtp.position, init.config().imap) == ("after-queue", ())


@pytest.mark.parametrize("name", ["config.toml", "postfix.sh"])
def test_nothing_is_replaced_unasked(init, name):
    init.folder.mkdir()
    (init.folder / name).write_text("mine")
    assert "--force" in init(exit_code=2).stderr
    init(answers=["", "", "", ""], exit_code=2)
    assert (os.listdir(init.folder), init.read(name)) == ([name], "mine")  # noqa: PTH208
    init("--force")
    assert init.read(name) != "mine"


@pytest.mark.parametrize(
    ("flags", "fix"),
    [
        (["--position", "front"], "--domain example.org"),
        (["--reject"], "before-queue"),
        (["--listen", "25"], "write host:port"),
        (["--web", "0.0.0.0:11380"], "password_file"),
        (["--imap-host", "imap.example.org"], "--imap-user"),
        (["--redis", "redis://:secret@127.0.0.1"], "redis.password_file"),
        (["--state-dir", "/srv/$HOME"], "choose a path"),
    ],
)
def test_a_wrong_flag_is_one_line_and_writes_nothing(init, flags, fix):
    (line,) = init(*flags, exit_code=2).stderr.splitlines()
    assert fix in line and "secret" not in line and not init.folder.exists()


def test_the_commands_in_the_manual_work(init):
    manual = (Path(__file__).parents[2] / "docs/systemd.md").read_text(encoding="utf-8")
    commands = re.findall(r"(?m)^spamd init (.*)", manual)
    assert commands
    for flags in commands:
        init("--force", *flags.split())
        assert init.config().smtp.position == flags.split()[1]
