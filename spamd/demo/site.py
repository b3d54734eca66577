"""The world around the demo's relay: those who send it mail, and the users who correct it."""

import smtplib
import time
from email import message_from_bytes
from pathlib import Path
from random import Random

from spamd.bayes.lesson import ADMIN, Rank, Vote
from spamd.config import Config
from spamd.demo.samples import DOMAIN, Sample, sample
from spamd.filter.scanner import Scanner
from spamd.filter.teacher import Teacher
from spamd.mail.reader import read
from spamd.store.connection import Connection
from spamd.store.mirror import Mirror

FIRST_LESSONS = 240
READING_DELAY = 3.0  # seconds until a user looks at a message


class Site:
    def __init__(self, config: Config, connection: Connection, maildir: Path) -> None:
        self._relay, self._maildir = config.smtp.listen, maildir
        self._teacher = Teacher(config, connection, Scanner(config, Mirror(connection)))
        self._chance = Random(1)
        self._unread: dict[str, Sample] = {}

    def train(self) -> None:
        lessons = [sample(self._chance, known_only=True) for _ in range(FIRST_LESSONS)]
        now = time.time()
        self._teacher.learn([self._teacher.report(s.raw, Vote(ADMIN, s.label, Rank.PERSON, now)) for s in lessons])

    def send(self) -> None:
        """Raises OSError."""
        mail = sample(self._chance)
        with smtplib.SMTP(*self._relay, f"mx.{DOMAIN}", timeout=60) as client:
            client.sendmail(mail.sender, [mail.recipient], mail.raw)
        self._unread[mail.message_id] = mail

    def read_mail(self) -> list[Sample]:
        """Users report what was misfiled, which is returned, and delete what they have read. Others' mail stays."""
        reported = []
        for path in [*self._maildir.glob("new/*"), *self._maildir.glob(".Junk/new/*")]:
            if path.stat().st_mtime > time.time() - READING_DELAY:
                continue
            raw = path.read_bytes()
            if mail := self._unread.pop(str(message_from_bytes(raw)["Message-ID"]), None):
                if ((stamp := read(raw).stamp) == "spam") != (mail.label == "spam"):
                    vote = Vote(mail.recipient, mail.label, Rank.PERSON, time.time())
                    self._teacher.learn([self._teacher.report(raw, vote)], [stamp])
                    reported.append(mail)
                path.unlink()
        return reported
