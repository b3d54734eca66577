"""Real spamc, Exim and procmail."""

import email
import mailbox
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from spamd.deploy import shipped
from tests.support.exim import Exim
from tests.support.samples import gtube, ham, spam
from tests.support.system import free_port, need, wait_for

MANUAL = (Path(__file__).parents[2] / "docs/spamc.md").read_text(encoding="utf-8")
FORGED = b"X-Spam-Flag: NO\r\nx-spam-status: No, score=-9\r\n"
EX_IOERR = 74  # what spamc makes of any refusal


def spamc(spamd, *flags, message=b""):
    command = [need("spamc"), "-d", "127.0.0.1", "-p", str(spamd.spamc_port), "-x", *flags]
    done = subprocess.run(command, input=message, capture_output=True)
    return done.returncode, done.stdout


def snippets(name, port, folder):
    folder.mkdir()
    for file in shipped(f"config/{name}").iterdir():
        (folder / file.name).write_text(file.read_text().replace("7830", str(port)))
    return folder


def test_ping(ready):
    assert spamc(ready, "-K") == (0, b"SPAMD/1.5 0\n")


@pytest.mark.parametrize(("message", "code"), [(ham(100), 0), (spam(100), 1)], ids=["ham", "spam"])
def test_check_gives_the_score_of_scan_and_exits_with_1_for_spam(ready, message, code):
    (scanned,) = ready.scan("-", stdin=message)
    assert spamc(ready, "-c", message=message) == (code, b"%.1f/5.0\n" % scanned["score"])


def test_symbols(ready):
    symbols = [spamc(ready, "-y", message=message) for message in (ham(100), spam(100), gtube())]
    assert symbols == [(0, b"VERDICT_HAM"), (0, b"VERDICT_SPAM"), (0, b"VERDICT_SPAM,GTUBE")]


def test_a_report_has_the_status_the_logged_id_and_shares_that_add_up(ready):
    code, report = spamc(ready, "-R", message=ham(100))
    score, status, id, *shares = report.decode().splitlines()
    score = float(score.removesuffix("/5.0"))
    assert (code, status) == (0, f"No, score={score} required=5.0 verdict=ham")
    assert sum(float(line.split()[0]) for line in shares) == pytest.approx(score)
    wait_for(lambda: id.replace(" ", "=") in ready.log())


def test_report_ifspam_is_silent_on_ham(ready):
    assert spamc(ready, "-r", message=ham(100)) == (0, b"")
    assert b"/5.0\nYes, score=" in spamc(ready, "-r", message=spam(100))[1]


@pytest.mark.parametrize("flags", [[], ["--headers"]], ids=["PROCESS", "HEADERS"])
@pytest.mark.parametrize(
    "change",
    [
        lambda message: message,
        lambda message: message.replace(b"\r\n", b"\n"),
        lambda message: message.replace(b"\r\n\r\n", b"\n\r\n") + b"\r\nmore\r\n",
        lambda message: message + b"winner prize cash\r\n" * 200_000,
    ],
    ids=["CRLF", "LF", "mixed", "large"],
)
def test_the_message_comes_back_tagged_and_otherwise_whole(ready, flags, change):
    code, tagged = spamc(ready, "-E", "-s", "9000000", *flags, message=change(FORGED + gtube()))
    flag, status, level, rest = tagged.split(b"\n", 3)
    assert (code, flag.strip(), rest) == (1, b"X-Spam-Flag: YES", change(gtube()))
    assert status.startswith(b"X-Spam-Status: Yes, score=") and level.startswith(b"X-Spam-Level: *****")


def test_learning_correcting_and_forgetting(make_door):
    spamd = make_door(allow_tell=True)
    for kind, news, lessons in [
        ("spam", b"successfully", {"ham": 0, "spam": 1}),
        ("spam", b"already", {"ham": 0, "spam": 1}),
        ("ham", b"successfully", {"ham": 1, "spam": 0}),
        ("forget", b"successfully", {"ham": 0, "spam": 0}),
        ("forget", b"already", {"ham": 0, "spam": 0}),
    ]:
        code, said = spamc(spamd, "-L", kind, message=spam(1))
        assert (code, news in said, spamd.status()["lessons"]) == (0, True, lessons)
    for kind, label in [("report", "spam"), ("revoke", "ham")]:
        assert spamc(spamd, "-C", kind, message=spam(1))[0] == 0
        assert spamd.status()["lessons"][label] == 1


def test_a_lesson_that_is_not_allowed_or_not_stored_fails(make_door):
    spamd = make_door()
    assert spamc(spamd, "-L", "spam", message=spam(1))[0] == EX_IOERR
    assert "set spamc.allow_tell = true" in spamd.log()
    assert spamd.status()["lessons"]["spam"] == 0
    spamd = make_door(allow_tell=True, redis={"url": f"redis://127.0.0.1:{free_port()}"})
    assert spamc(spamd, "-L", "spam", message=spam(1))[0] == EX_IOERR
    code, tagged = spamc(spamd, "-E", message=spam(1))
    assert code == 0 and b"verdict=unscanned" in tagged and tagged.endswith(spam(1))


def test_exim_tags_mail_and_drops_forged_tags(ready, tmp_path):
    with Exim(snippets("exim", ready.spamc_port, tmp_path / "exim")) as exim:
        bad, good = map(email.message_from_bytes, exim.receive(FORGED + spam(101), FORGED + ham(101)))
        (blocked,) = exim.receive(ham(102), sender="anyone@blocked.example")
    assert (bad.get_all("X-Spam-Flag"), good.get_all("X-Spam-Flag")) == (["YES"], None)
    (status,) = bad.get_all("X-Spam-Status")
    assert re.fullmatch(r"Yes, score=[\d.]+ required=5.0 verdict=spam", status)
    (status,) = good.get_all("X-Spam-Status")
    assert re.fullmatch(r"No, score=-[\d.]+ required=5.0 verdict=ham", status)
    assert b"X-Spam-Flag: YES" in blocked
    wait_for(lambda: "from=<anyone@blocked.example> to=<user@example.org>" in ready.log())


def test_exim_passes_mail_untagged_while_spamd_is_away(tmp_path):
    with Exim(snippets("exim", free_port(), tmp_path / "exim")) as exim:
        (message,) = exim.receive(FORGED + spam(101))
    assert b"x-spam" not in message.lower()


@pytest.mark.parametrize("client", ["spamc", "spamd scan --stamp"])
def test_procmail_files_spam_in_junk(ready, tmp_path, client):
    rules = snippets("procmail", ready.spamc_port, tmp_path / "procmail") / "procmailrc"
    if client != "spamc":
        assert f"\n| {client}\n" in MANUAL
        command = shlex.join([sys.executable, "-m", *client.split(), "--config", str(ready.config)])
        rules.write_text(re.sub(r"\| spamc .*", f"| {command}", rules.read_text()))
    inbox = mailbox.Maildir(tmp_path / "Maildir")
    settings = f"PATH={Path(need('spamc')).parent}\nMAILDIR={tmp_path}\nDEFAULT={tmp_path}/Maildir/\n"
    rules.write_text(settings + rules.read_text())
    for message in (ham(103), spam(103)):
        delivered = b"From sender@example.net Mon Jan  4 10:00:00 2027\n" + message.replace(b"\r\n", b"\n")
        subprocess.run([need("procmail"), "-m", rules], input=delivered, check=True)
    verdicts = [[m["X-Spam-Status"].rpartition("=")[2] for m in box] for box in (inbox, inbox.get_folder("Junk"))]
    assert verdicts == [["ham"], ["spam"]]


@pytest.mark.parametrize("name", ["exim/main.conf", "exim/data-acl.conf", "procmail/procmailrc"])
def test_the_manual_shows_the_snippets_that_are_tested(name):
    assert shipped(f"config/{name}").read_text().partition("\n")[2] in MANUAL
