"""The first sync, many accounts, and what it survives."""

import imaplib
import os
import signal
import subprocess
import time

import psutil
import pytest

from spamd.imap import lessons, login, memory, survey, watcher
from spamd.imap.session import Session
from spamd.mail.digest import digest
from spamd.mail.reader import FETCH_BYTES
from spamd.store import imap_state
from spamd.store.ledger import StoredLedger
from spamd.store.model import summary
from tests.imap.site import HAM, KEPT, SPAM, stamped
from tests.support.dovecot import Dovecot
from tests.support.samples import ham, spam
from tests.support.system import need, wait_for

IDLE_LOOK = {"NOOP", "LIST", "IDLE", "DONE"}


@pytest.fixture
def commands(monkeypatch):
    """All that the learner's sessions send after logging in."""
    sent, begin = [], Session.__init__

    def listening(self, client):
        client._imap.send = lambda data: (sent.append(data.decode()), imaplib.IMAP4.send(client._imap, data))
        begin(self, client)

    monkeypatch.setattr(Session, "__init__", listening)
    return sent


def verbs(commands):
    return {line.replace(" UID ", " ", 1).split()[:2][-1] for line in commands if line.strip()}


def test_a_first_sync_takes_the_most_recent_of_each_class_interleaved(user, learn, monkeypatch):
    batches, choose = [], lessons.next_batch
    monkeypatch.setattr(lessons, "BATCH", 10)
    monkeypatch.setattr(lessons, "next_batch", lambda memory: batches.append(choose(memory)) or batches[-1])
    for folder, kind, first, days in (("Junk", spam, 0, 90), ("INBOX", ham, 0, 90), ("Junk", spam, 100, 9)):
        user.dovecot.fill(user.name, folder, map(kind, range(first, first + 90 if days > 9 else 130)), "S", days)
    user.dovecot.fill(user.name, "Archive", map(ham, range(100, 130)), "S", 9)
    site = learn(user.block(first_sync_messages=30)).settle()
    assert site.lessons().keys() == {digest(kind(number)) for kind in (ham, spam) for number in range(100, 130)}
    assert [[task.label for _, task in batch].count("spam") for batch in batches] == [5] * 6
    state = site.states()[user.name]
    assert (state.synced, state.to_sync, state.lessons) == (60, 60, 60)
    user.moves(spam(0), "Junk", "INBOX")  # too old to be learned, and still known
    assert site.taught(spam(0)) == HAM


@pytest.mark.parametrize(("old", "learned"), [(0, 30), (25, 25)])
def test_fresh_read_mail_counts_at_the_first_sync_only_where_no_mail_is_old(user, learn, old, learned):
    user.dovecot.fill(user.name, "INBOX", map(ham, range(30)), "S")
    user.dovecot.fill(user.name, "INBOX", map(ham, range(100, 100 + old)), "S", 9)
    assert len(learn(user.block()).settle().lessons()) == learned


def test_it_only_reads(user, learn, commands):
    user.has(spam(), "Junk")
    user.has(ham(), "INBOX", [r"\Flagged"])
    assert learn(user.block()).settle().taught(spam(), ham()) == [SPAM, KEPT]
    assert verbs(commands) - {"CAPABILITY"} == {"NAMESPACE", "EXAMINE", "SEARCH", "FETCH", *IDLE_LOOK}
    assert not any("BODY[" in line for line in commands)


def test_a_restart_fetches_only_what_is_new_and_an_idle_look_opens_nothing(user, learn, commands):
    user.has(spam(1), "Junk")
    user.has(ham(), "INBOX", [r"\Seen"], 9)
    site = learn(user.block()).settle()
    site.stop()
    assert site.states()[user.name].state == "stopped"
    commands.clear()
    user.has(spam(2), "Junk")
    assert site.start().taught(spam(2)) == SPAM
    assert [line.split()[3] for line in commands if " FETCH " in line] == ["2", "2"]  # its header, then all of it
    assert site.states()[user.name].lessons == 3
    commands.clear()
    site.settle().settle()
    assert verbs(commands) == IDLE_LOOK


def test_idle_wakes_it_for_a_move_to_junk(user, learn, monkeypatch, commands):
    monkeypatch.setattr(watcher, "LOOK_SECONDS", 600)
    user.has(spam())
    site = learn(user.block(poll_interval=600))
    wait_for(lambda: "IDLE" in verbs(commands))
    user.moves(spam(), "INBOX", "Junk")
    assert list(wait_for(site.lessons)) == [digest(spam())]


def test_the_folder_that_is_held_open_is_opened_again_now_and_then(user, learn, monkeypatch, commands):
    monkeypatch.setattr("spamd.imap.session.REOPEN_SECONDS", 0)
    site = learn(user.block()).settle().settle()
    assert "UNSELECT" in verbs(commands)
    assert site.taught(user.has(ham(), "INBOX", [r"\Answered"])) == KEPT


def renumber(user, folder):
    before = user.client.folder_status(folder)[b"UIDVALIDITY"]
    update = ["mailbox", "update", "-u", user.name, "--uid-validity", str(before + 1000), folder]
    subprocess.run([need("doveadm", "dovecot-core"), "-c", user.dovecot.folder / "dovecot.conf", *update], check=True)
    user.client = user.dovecot.client(user.name)
    assert user.client.folder_status(folder)[b"UIDVALIDITY"] != before


def test_a_changed_uidvalidity_doubles_nothing_and_misses_nothing(user, learn):
    old, tagged = user.has(spam(1), "Junk"), user.has(stamped(spam(2), "spam"), "Junk")
    site = learn(user.block()).settle()
    renumber(user, "Junk")
    new = user.has(spam(3), "Junk")
    wait_for(lambda: site.taught(new) == SPAM)
    assert site.taught(old, tagged) == [SPAM, None]
    assert site.states()[user.name].lessons == 2


def test_renaming_or_deleting_a_junk_folder_rescues_nothing(user, learn):
    renamed, deleted = user.has(spam(1), "Spam", [r"\Seen"], 9), user.has(spam(2), "Junk Mail")
    site = learn(user.block()).settle()
    user.client.rename_folder("Spam", "Old things")
    user.client.delete_folder("Junk Mail")
    assert site.taught(renamed, deleted) == [SPAM, SPAM]
    assert site.taught(user.has(ham(), "Old things", [r"\Answered"])) == KEPT


def test_a_huge_message_is_fetched_up_to_a_limit_and_further_if_it_was_reported(user, learn, commands):
    reported, kept = (each + b"more and more of the same words on a line\r\n" * 500_000 for each in (spam(), ham()))
    user.dovecot.fill(user.name, "Junk", [reported])
    user.dovecot.fill(user.name, "INBOX", [kept], "R")
    site = learn(user.block())
    assert site.taught(reported, kept) == [SPAM, KEPT]
    whole = site.teacher.scanner.report(reported, None)
    assert site.lessons()[whole.digest].buckets.indices.tolist() == whole.buckets.indices.tolist()
    limits = [int(line.partition("<0.")[2].partition(">")[0]) for line in commands if "BODY.PEEK[]" in line]
    assert sorted(limits) == [FETCH_BYTES, FETCH_BYTES, lessons.MOST_BYTES]


def test_a_message_that_the_server_cannot_read_is_skipped(user, learn, caplog):
    user.dovecot.fill(user.name, "Junk", map(spam, range(3)))
    user.client.select_folder("Junk")
    sorted((user.dovecot.folder / "mail" / user.name / "Maildir/.Junk/cur").iterdir())[1].chmod(0)
    assert learn(user.block()).taught(*map(spam, range(3))) == [SPAM, None, SPAM]
    assert "UID 2 in Junk" in caplog.text


def test_only_the_latest_of_a_large_folder_is_looked_at(user, learn, monkeypatch):
    monkeypatch.setattr(survey, "WINDOW", 10)
    site = learn(user.block(first_sync_messages=0)).settle()
    site.stop()
    user.dovecot.fill(user.name, "Junk", map(spam, range(30)))
    assert site.start().settle().lessons().keys() == {digest(spam(number)) for number in range(20, 30)}


def test_a_stopped_or_frozen_server_is_named_and_then_caught_up_with(learn, monkeypatch):
    monkeypatch.setattr(login, "TIMEOUT", 3)
    with Dovecot() as dovecot:
        site = learn(dovecot.block()).settle()
        dovecot.stop()
        (finding,) = imap_state.findings([site.reaches("unreachable", "alice")])
        assert finding.level == "failure"
        assert f"127.0.0.1:{dovecot.port} is unreachable" in finding.text
        dovecot.fill("alice", "Junk", [spam(1)])
        dovecot.start()
        assert site.taught(spam(1)) == SPAM
        frozen = [server := psutil.Process(dovecot.process.pid), *server.children()]
        try:
            for process in frozen:
                process.suspend()
            assert "timed out" in site.reaches("unreachable", "alice").detail
        finally:
            for process in frozen:
                os.kill(process.pid, signal.SIGCONT)
        assert site.settle().states()["alice"].detail == ""


def test_a_move_while_redis_is_away_is_learned_when_it_is_back(user, learn, redis_server):
    site = learn(user.block()).settle()
    redis_server.stop()
    user.has(spam(), "Junk")
    wait_for(lambda: any(each.state.state == "failing" for each in site.learner._watchers.values()))
    redis_server.start()
    assert site.taught(spam()) == SPAM


def replace_model(site):
    """As `restore` does, with a backup in which nothing is from IMAP."""
    StoredLedger(site.connection, site.config.learning.ledger_size).replace_with([])


def test_a_replaced_model_is_taught_again_rescues_included(user, learn):
    junked, rescued = user.has(spam(), "Junk"), user.has(stamped(ham(), "spam"), "Junk")
    site = learn(user.block()).settle()
    user.moves(rescued, "Junk", "INBOX")
    site.settle()
    replace_model(site)
    assert site.taught(junked, rescued) == [SPAM, HAM]


def test_a_lost_model_is_not_replaced_by_one_lesson(user, learn, redis_server):
    site = learn(user.block())
    assert site.taught(user.has(spam(), "Junk")) == SPAM
    redis_server.client.flushall()
    assert "spamd restore" in site.reaches("failing", user.name).detail
    assert not summary(site.connection).id


def test_what_was_forgotten_is_not_learned_again_but_new_moves_are(user, learn):
    junked, kept = user.has(spam(1), "Junk", days_old=1), user.has(ham(), "INBOX", [r"\Seen"], 9)
    later = user.has(spam(2), days_old=1)
    site = learn(user.block()).settle()
    imap_state.note_forgotten(site.connection, user.name)
    assert site.teacher.forget_account(user.name) == 2
    renumber(user, "Junk")
    user.moves(kept, "INBOX", "Archive")
    site.stop()
    assert site.start().taught(junked, kept) == [None, None]
    user.moves(later, "INBOX", "Junk")
    assert site.taught(later) == SPAM
    replace_model(site)
    assert site.taught(junked, kept) == [None, None]


def test_forgetting_ends_a_first_sync(user, learn, monkeypatch, redis_server):
    user.dovecot.fill(user.name, "Junk", map(spam, range(30)), days_old=1)
    batches, choose = [], lessons.next_batch

    def forgetting_before_the_second(memory):
        if len(batches) == 1:
            redis_server.client.hset("spamd:imap:forgotten", user.name, time.time())
        batches.append(choose(memory)[:10])
        return batches[-1]

    monkeypatch.setattr(lessons, "next_batch", forgetting_before_the_second)
    assert len(learn(user.block()).settle().lessons()) == 10


def test_many_accounts_take_turns_within_the_limit_of_connections(dovecot, make_user, learn, monkeypatch):
    users, sessions, most = [make_user() for _ in range(12)], set(), []
    begin, end = Session.__init__, Session.__exit__
    monkeypatch.setattr(Session, "__init__", lambda *given: (sessions.add(given[0]), begin(*given))[1])
    monkeypatch.setattr(
        Session, "__exit__", lambda *given: (most.append(len(sessions)), end(*given), sessions.remove(given[0]))[1]
    )
    names = [each.name for each in users]
    site = learn(dovecot.master_block(accounts=names[1:]), users[0].block(max_connections=4)).settle()
    assert site.taught(*(each.has(spam(n), "Junk") for n, each in enumerate(users))) == [SPAM] * 12
    assert [site.states()[name].state for name in names] == ["watching"] * 2 + ["polling"] * 10
    assert max(most) <= 4
    assert {lesson.votes[0].account for lesson in site.lessons().values()} == set(names)


def test_the_accounts_file_is_reread_and_a_bad_one_changes_nothing(dovecot, user, make_user, learn, tmp_path):
    other, file = make_user(), tmp_path / "accounts"
    file.write_text(f"{user.name}\n")
    site = learn(dovecot.master_block(accounts_file=file)).settle()
    file.write_text(f"{other.name}:secret\n")
    assert "accounts:1: not a login" in site.reaches("failing", "master").detail
    user.has(spam(1), "Junk")
    wait_for(site.lessons)
    file.write_text(f"{other.name}\n")
    wait_for(lambda: site.states().keys() == {other.name})
    assert site.taught(user.has(spam(2), "Junk"), other.has(spam(3), "Junk")) == [None, SPAM]


def test_of_two_daemons_one_watches_and_the_other_takes_over(user, learn):
    first = learn(user.block()).settle()
    second = learn(user.block())
    assert second.taught(user.has(spam(1), "Junk")) == SPAM
    assert not second.learner._watchers
    first.stop()
    assert second.taught(user.has(spam(2), "Junk")) == SPAM
    assert second.states()[user.name].lessons == 2


def test_the_accounts_of_a_daemon_that_fell_silent_go_to_another(user, learn, redis_server, monkeypatch):
    site = learn(user.block()).settle()
    site.stop()
    monkeypatch.setattr(imap_state, "TERM", 1)
    key = site.states()[user.name].key
    assert imap_state.claim(site.connection, "killed", [key]) == {key}
    monkeypatch.undo()
    assert site.start().taught(user.has(spam(), "Junk")) == SPAM


def test_what_is_remembered_of_an_account_stops_growing(user, learn, redis_server, monkeypatch):
    monkeypatch.setattr(memory, "MOST_JUNKED", 40)
    monkeypatch.setattr(survey, "WINDOW", 40)
    site, sizes = learn(user.block(first_sync_messages=0)).settle(), []
    for year in range(4):
        numbers = range(year * 40, year * 40 + 40)
        user.dovecot.fill(user.name, "Junk", (stamped(spam(number), "spam") for number in numbers))
        user.dovecot.fill(user.name, "INBOX", (b"X-Spam-Flag: YES\r\n" + ham(number) for number in numbers), "R")
        for folder in ("Junk", "INBOX"):
            user.client.select_folder(folder)  # Dovecot finds the files now
        kept = memory.Memory(site.connection, site.settle().states()[user.name].key)
        inbox = kept.cursors["INBOX"]
        sizes.append((len(kept.junked), len(inbox.kept), len(inbox.answered), len(kept.tasks())))
    assert sizes == [(40, 40, 40, 0)] * 4
    assert all(redis_server.client.ttl(key) > 0 for key in redis_server.client.keys("spamd:imap:memory:*"))
