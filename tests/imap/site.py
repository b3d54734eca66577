"""The learner in this process, between a real Dovecot and a real Redis."""

import time
from datetime import datetime, timedelta

from spamd.bayes.lesson import Rank
from spamd.config.load import Sources, load
from spamd.filter.scanner import Scanner
from spamd.filter.teacher import Teacher
from spamd.imap.learner import Learner
from spamd.mail.digest import digest
from spamd.mail.trace import received_line
from spamd.store import imap_state
from spamd.store.connection import Connection, connect
from spamd.store.ledger import StoredLedger
from spamd.store.mirror import Mirror
from tests.support.product import toml
from tests.support.system import wait_for

SPAM, HAM, KEPT = ("spam", Rank.PERSON), ("ham", Rank.PERSON), ("ham", Rank.KEPT)


def stamped(message, verdict):
    """As the relay leaves it."""
    peer = {"helo": "mx", "client": "198.51.100.7", "reverse_name": "", "sender": "sender@example.net"}
    line = received_line(**peer, by="mx.example.org", protocol="ESMTP", id="3f9c", when=0)
    status = "X-Spam-Flag: YES\r\nX-Spam-Status: Yes" if verdict == "spam" else "X-Spam-Status: No"
    return line + f"{status}, score=1.0 required=5.0 verdict={verdict}\r\n".encode() + message


def lessons_in(config):
    """{digest: lesson}"""
    with connect(config) as connection:
        return StoredLedger(connection, config.learning.ledger_size).read()[1].lessons


class Site:
    def __init__(self, folder, redis_url, blocks):
        folder.mkdir(exist_ok=True)
        blocks = [{"poll_interval": 0.1} | block for block in blocks]
        (folder / "config.toml").write_text(toml({"state_dir": folder, "redis": {"url": redis_url}, "imap": blocks}))
        self.config = load(Sources(folder / "config.toml"), {})
        self.connection, self.learner = Connection.to(self.config), None

    def start(self):
        self.teacher = Teacher(self.config, self.connection, Scanner(self.config, Mirror(self.connection)))
        self.learner = Learner(self.config, self.connection, self.teacher)
        self.learner.start()
        return self

    def stop(self):
        if self.learner:
            self.learner.stop()

    def states(self):
        return {state.name: state for state in imap_state.accounts(self.connection)}

    def reaches(self, state, name):
        return wait_for(lambda: (found := self.states().get(name)) and found.state == state and found, 60, state)

    def settle(self):
        """Returns once every account has had a whole look that began after this call, and has nothing left to do."""

        def all_checked_after(moment):
            states = self.states().values()
            return states and all(s.state in ("watching", "polling") and (s.checked or 0) > moment for s in states)

        now = time.time()
        wait_for(lambda: all_checked_after(now), 60, "a look at every account")
        return self

    def lessons(self):
        return lessons_in(self.config)

    def taught(self, *messages):
        """Once settled, (label, rank) or None for each message; for one message, that alone."""
        lessons = self.settle().lessons()
        found = [lessons.get(digest(message)) for message in messages]
        found = [lesson and (lesson.label, max(vote.rank for vote in lesson.votes)) for lesson in found]
        return found if len(found) > 1 else found[0]


class User:
    """Someone with a mail client."""

    def __init__(self, dovecot, name):
        self.dovecot, self.name, self.client = dovecot, name, dovecot.client(name)

    def block(self, **keys):
        return self.dovecot.block(self.name, **keys)

    def has(self, message, folder="INBOX", flags=(), days_old=0):
        if not self.client.folder_exists(folder):
            self.client.create_folder(folder)
        self.client.append(folder, message, flags, datetime.now() - timedelta(days_old))
        return message

    def select(self, message, folder):
        self.client.select_folder(folder)
        copies = self.client.fetch(self.client.search("UNDELETED"), ["BODY.PEEK[]"])
        return [uid for uid, data in copies.items() if data[b"BODY[]"].endswith(message[-200:])]

    def moves(self, message, source, target, by="MOVE"):
        uids = self.select(message, source)
        assert uids
        if by == "MOVE":
            self.client.move(uids, target)
            return
        if by == "COPY":
            self.client.copy(uids, target)
        else:
            self.client.append(target, self.client.fetch(uids, ["BODY.PEEK[]"])[uids[0]][b"BODY[]"])
        self.client.delete_messages(uids)
        if by == "APPEND":
            self.client.expunge()

    def flags(self, message, *flags, folder="INBOX"):
        self.client.set_flags(self.select(message, folder), flags)
