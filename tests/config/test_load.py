import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.config.load import Sources, load
from spamd.config.values import Address, SecretFile, Size
from spamd.errors import UsageError

CLEAN = """state_dir = "/srv/state"
[smtp]
listen = "127.0.0.1:2525"
position = "before-queue"
[policy]
reject = true
spam_score = 6
"""


@pytest.fixture
def loaded(tmp_path):
    def run(text, flags=None, **environment):
        (tmp_path / "spamd.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(Sources(tmp_path / "spamd.toml", flags or {}), environment)

    return run


def test_flags_beat_variables_which_beat_the_file(loaded):
    assert loaded(CLEAN).smtp.listen.port == 2525
    assert loaded(CLEAN, SPAMD_SMTP__LISTEN="127.0.0.1:2").smtp.listen.port == 2
    flags = {"smtp.listen": ("--listen", "[::1]:3")}
    assert loaded(CLEAN, flags, SPAMD_SMTP__LISTEN="127.0.0.1:2").smtp.listen == Address("::1", 3)


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"STATE_DIRECTORY": "/var/lib/a:/var/lib/b", "XDG_STATE_HOME": "/x"}, "/var/lib/a"),
        ({"XDG_STATE_HOME": "/x"}, "/x/spamd-relay"),
        ({"SPAMD_STATE_DIR": "/y", "STATE_DIRECTORY": "/z"}, "/y"),
        ({}, "~/.local/state/spamd-relay"),
    ],
)
def test_state_folder_defaults(environment, expected):
    assert load(Sources(), environment).state_dir == Path(expected).expanduser()


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "  \n\n  "),
        CLEAN.replace("[smtp]", "[SMTP]").replace("listen", "Listen").replace("before-queue", "Before-Queue"),
        CLEAN.replace('"127.0.0.1:2525"', '" 127.0.0.1:2525 "').replace("true", '"yes"').replace("= 6", '= "6.0"'),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(loaded, saved):
    assert loaded(saved) == loaded(CLEAN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[smtp]\nnexthop = "x"', "unknown key smtp.nexthop; did you mean next_hop?"),
        ("[polciy]\nreject = true", "unknown key polciy; did you mean policy?"),
        ("workers = 2", "unknown key workers; it belongs under [smtp]"),
        ('[web]\nstate_dir = "x"', "it belongs at the top"),
        ("[smtp]\nworkers = 0", "smtp.workers: 0 is too small; the least is 1"),
        ("[smtp]\nworkers = 1.5", "smtp.workers: '1.5' is not a whole number"),
        ("[smtp]\nworkers = 1\nWorkers = 2", "workers is set twice"),
        ("[smtp]\nlisten = 25", "smtp.listen: '25' is not an address; write host:port"),
        ('[smtp]\nposition = "middle"', "is not one of after-queue, before-queue, front"),
        ('[smtp]\ntrusted_networks = ["10.0.0.1/8"]', "has host bits set"),
        ("[policy]\nspam_score = nan", "is not a number"),
        ("[policy]\nspam_score = 5.25", "one decimal"),
        ("[policy]\nreject = true", "would bounce queued spam"),
        ("[policy]\nreject = True", "line 2"),
        ('[policy]\nblock_senders = ["*@example.org"]', "no wildcard"),
        ('[policy]\nallow_domains = ["example.org"]', "From can be forged"),
        ('[policy]\nsubject_tag = "a\\r\\nBcc: b"', "printable ASCII"),
        ('[redis]\nurl = "localhost:6379"', "not a Redis URL"),
        ('[imap]\nhost = "x"', "[[imap]], with two brackets"),
        ("smtp = 1", "smtp is a section"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_fault_is_one_line_with_the_file_the_cause_and_the_fix(loaded, text, cause):
    with pytest.raises(UsageError, match=rf"^\S+spamd.toml: .*{re.escape(cause)}.*$"):
        loaded(text)


def test_a_fault_in_a_variable_names_the_variable(loaded):
    with pytest.raises(UsageError, match=r"^SPAMD_SMTP__WORKER: unknown key smtp.worker; did you mean workers"):
        loaded("", SPAMD_SMTP__WORKER="2")


def test_a_list_in_a_variable_is_split_at_commas(loaded):
    policy = loaded("", SPAMD_POLICY__BLOCK_SENDERS="a@example.org, example.net").policy
    assert policy.block_senders == ("a@example.org", "example.net")


def test_relative_paths_start_from_the_file(loaded, tmp_path):
    config = loaded('state_dir = "state"\n[redis]\nurl = "redis://localhost"\npassword_file = "secret"')
    assert (config.state_dir, config.redis.password_file.path) == (tmp_path / "state", tmp_path / "secret")


def test_a_systemd_credential_is_read_without_its_line_ending(tmp_path, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (tmp_path / "redis").write_bytes(b"\xef\xbb\xbfopen sesame\r\n")
    assert SecretFile.parse("credential:redis").read() == "open sesame"


@given(st.integers(0, 1 << 40))
def test_a_size_reads_back_as_it_is_shown(size):
    assert Size.parse(str(Size(size))) == size


@given(
    st.sampled_from(["smtp.listen", "smtp.next_hop", "smtp.trusted_networks", "redis.url", "learning.ledger_size"]),
    st.text(st.sampled_from("redis:/[]@.?smtp019 -\0é"), max_size=20),
)
def test_any_value_is_taken_or_refused_plainly(key, value):
    try:
        load(Sources(flags={key: ("--flag", value)}), {})
    except UsageError as error:
        assert "\n" not in str(error)


def test_a_command_that_reads_the_services_file_uses_the_services_state(tmp_path, monkeypatch):
    (file := tmp_path / "config.toml").touch()
    monkeypatch.setattr("spamd.config.load.DEFAULT_FILE", file)
    monkeypatch.setattr("spamd.config.load.SERVICE_STATE_DIR", tmp_path)
    assert load(Sources(file), {}).state_dir == tmp_path
    assert load(Sources(), {"XDG_STATE_HOME": "/state"}).state_dir.as_posix() == "/state/spamd-relay"


def test_a_variable_with_one_underscore_is_told_its_name_and_those_of_others_are_ignored(loaded):
    with pytest.raises(UsageError, match=r"^SPAMD_SMTP_NEXT_HOP: .*; write SPAMD_SMTP__NEXT_HOP$"):
        loaded("", SPAMD_SMTP_NEXT_HOP="smtp://127.0.0.1:1")
    assert loaded("", SPAMD_OPTIONS="-d", SPAMD_REDIS_PORT="tcp://10.0.0.1:6379", SPAMD_="") == loaded("")
