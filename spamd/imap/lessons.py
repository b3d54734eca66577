"""Works off an account's tasks, a batch at a time: fetches the messages and teaches them."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from spamd.bayes.lesson import LABELS, Rank, Report, Vote
from spamd.filter.scanner import NotLearnable
from spamd.filter.teacher import Teacher
from spamd.imap.fetcher import Fetcher
from spamd.imap.memory import Memory, Task
from spamd.imap.reports import reported_in
from spamd.imap.session import Session
from spamd.imap.survey import REPORT_LABELS
from spamd.mail.reader import FETCH_BYTES, read

BATCH = 200  # messages in one transaction; between two, the account's new moves and other accounts get their turn
AT_ONCE = 16  # messages in one FETCH, each of at most FETCH_BYTES
MOST_BYTES = 64 << 20  # of a message that a person reported; more than most servers accept

log = logging.getLogger(__name__)


def next_batch(memory: Memory) -> list[tuple[str, Task]]:
    """What was decided last comes first, then the most recent mail; the classes are interleaved in proportion."""
    tasks = sorted(memory.tasks(), key=lambda pair: (pair[1].decided, pair[1].arrival, pair[1].uid), reverse=True)
    by_label = ([pair for pair in tasks if pair[1].label == label] for label in LABELS)
    placed = sorted((place / len(group), pair) for group in by_label for place, pair in enumerate(group))
    return [pair for _, pair in placed[:BATCH]]


def reports_for(
    batch: list[tuple[str, Task]], session: Session, fetcher: Fetcher, memory: Memory, teacher: Teacher, account: str
) -> list[tuple[Task, Report]]:
    """In the order of the batch. A message that has gone, or that teaches nothing, is left out."""
    folders: defaultdict[str, dict[int, Task]] = defaultdict(dict)
    for folder, task in batch:
        folders[folder][task.uid] = task
    reports: defaultdict[tuple[str, Task], list[tuple[Task, Report]]] = defaultdict(list)
    for folder, tasks in folders.items():
        cursor = memory.cursors[folder]
        for task, raw in _messages(session, fetcher, folder, cursor.status.validity, tasks):
            messages = reported_in(raw, was_mailed=folder == "INBOX") if cursor.role in REPORT_LABELS else [raw]
            if not messages:
                log.warning("a report to %s was forwarded inline, and is not learned; forward as attachment", account)
            for message in messages:
                with suppress(NotLearnable):
                    vote = Vote(account, task.label, Rank(task.rank), task.decided)
                    about = task if message is raw else task._replace(stamp=read(message).stamp)
                    reports[folder, task].append((about, teacher.report(message, vote)))
    return [found for pair in batch for found in reports[pair]]


def _messages(
    session: Session, fetcher: Fetcher, folder: str, validity: int, tasks: dict[int, Task]
) -> Iterator[tuple[Task, bytes]]:
    """Of kept mail the opening will do. Spam may have its text behind padding, and a report its attachments."""
    uids = list(tasks)
    for most, at_once in ((FETCH_BYTES, AT_ONCE), (MOST_BYTES, 1)):
        answers, uids = fetcher.fetch(session, folder, validity, uids, [f"BODY.PEEK[]<0.{most}>"], at_once), []
        for uid, data in answers:
            if not isinstance(raw := data.get(b"BODY"), bytes) or not raw:
                continue
            if len(raw) == most < MOST_BYTES and tasks[uid].rank == Rank.PERSON:
                uids.append(uid)
            else:
                yield tasks[uid], raw
