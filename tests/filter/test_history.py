import dataclasses
import itertools
import threading
import time

import numpy as np
import pytest

from spamd.bayes.adaptive import to_score
from spamd.bayes.lesson import ADMIN, Rank, Vote
from spamd.config import Config
from spamd.config.policy import Policy
from spamd.config.store import Redis, RedisUrl
from spamd.config.web import History
from spamd.errors import StoreError
from spamd.features import FIELDS
from spamd.filter.history import BATCH, WEAKEST_SIGNAL, Recorder, explain
from spamd.filter.scanner import Scanner
from spamd.filter.teacher import Teacher
from spamd.filter.verdict import Envelope, Passage, Verdict
from spamd.store import history, recent
from spamd.store.connection import Connection
from spamd.store.mirror import Mirror
from tests.support.samples import gtube, ham, spam
from tests.support.system import wait_for

ENVELOPE = Envelope("192.0.2.1", "sender@example.net", ("user@example.org",))
numbers = itertools.count()


class Node:
    def __init__(self, server, **settings):
        self.redis = server.client
        self.config = Config(
            state_dir=server.folder, redis=Redis(url=RedisUrl(server.url)), history=History(**settings)
        )
        self.connection = Connection.to(self.config)
        self.scanner = Scanner(self.config, Mirror(self.connection))
        self.recorder = Recorder(self.config, self.connection, self.scanner)

    def train(self):
        teacher = Teacher(self.config, self.connection, self.scanner)
        votes = {kind: Vote(ADMIN, kind.__name__, Rank.PERSON, 1.0) for kind in (ham, spam)}
        teacher.learn([teacher.report(kind(number), votes[kind]) for number in range(40) for kind in votes])
        self.scanner.mirror.refresh()
        return self

    def never_mark_spam(self):
        self.scanner.reload(dataclasses.replace(self.config, policy=Policy(spam_score=999)))

    def passage(self, raw, envelope=ENVELOPE):
        verdict = self.scanner.scan(raw, envelope)
        return Passage(f"{next(numbers):016x}", "smtp", envelope, verdict, "delivered", "250 Ok", len(raw), 0.002)

    def record(self, *passages):
        for passage in passages:
            self.recorder.add(passage)
        self.recorder.flush()

    def repeat(self, passage, times):
        copies = [dataclasses.replace(passage, id=f"{next(numbers):016x}") for _ in range(times)]
        self.record(*copies)
        return [copy.id for copy in copies]

    def ids(self):
        return [row.id for row, _ in recent.rows(self.connection, self.config.history)]

    def explain(self, passage):
        row, fields = next(
            pair for pair in recent.rows(self.connection, self.config.history) if pair[0].id == passage.id
        )
        return explain(row, fields, recent.evidence_for(self.connection, row), self.scanner.extractor)

    def verdicts(self, span="hour"):
        tallies = history.read_chart(self.connection, history.SPANS[span], time.time()).tallies
        return dict(zip(history.VERDICTS, tallies.sum(axis=0)[history.BY_VERDICT].tolist(), strict=True))

    def stored(self):
        return b"".join(member for key in (recent.ROWS, recent.EVIDENCE) for member in self.redis.zrange(key, 0, -1))


def test_what_is_kept_explains_a_message_as_the_scanner_did(redis_server):
    node = Node(redis_server).train()
    passages = [node.passage(kind(number)) for number in range(100, 120) for kind in (ham, spam)]
    node.never_mark_spam()
    passages[3:3] = node.passage(b""), node.passage(spam(121)), node.passage(gtube())
    node.record(*passages)
    for passage in passages:
        kept, live = node.explain(passage), node.scanner.explain(passage.verdict)
        assert kept.shares == pytest.approx(live.shares, abs=0.021)
        assert sum(kept.shares.values()) == pytest.approx(passage.verdict.score)
        if passage.verdict.label == "spam":
            assert [clue.score for clue in kept.clues] == pytest.approx([clue.score for clue in live.clues], abs=0.002)
            weakest = abs(live.clues[-1].score) + 0.002  # those that tie with it may differ
            assert {c[:2] for c in live.clues if abs(c.score) > weakest} <= {c[:2] for c in kept.clues}


def test_other_mail_keeps_the_signals_that_weighed_and_no_other_clue(redis_server):
    node, chance = Node(redis_server).train(), np.random.default_rng(1)
    node.never_mark_spam()
    passages = [node.passage(kind(number)) for number in range(100, 104) for kind in (ham, spam)]
    for passage in passages:
        passage.verdict.contributions[:] = chance.normal(
            0, 3 * WEAKEST_SIGNAL / to_score(1.0), passage.verdict.buckets.indices.shape
        )
    node.record(dataclasses.replace(passages[0], id="x", verdict=Verdict("unscanned", 0.0, 5.0)), *passages)
    for passage in passages:
        verdict = passage.verdict
        features = np.repeat(FIELDS, verdict.buckets.sizes), node.scanner.extractor.describe(verdict.message)
        clues = zip(*features, (verdict.contributions * to_score(1.0)).tolist(), strict=True)
        wanted = {(f, text, round(n, 3)) for f, text, n in clues if text[0] == "[" and abs(n) >= WEAKEST_SIGNAL}
        assert wanted and set(node.explain(passage).clues) == wanted


def test_the_read_message_comes_back_whole(redis_server):
    node = Node(redis_server).train()
    passage = node.passage(gtube().replace(b"a test", b"=?utf-7?q?+2AA-?= \xff caf\xc3\xa9"))
    node.record(passage)
    ((row, _),) = recent.rows(node.connection, node.config.history)
    assert recent.evidence_for(node.connection, row).message == passage.verdict.message


def test_no_word_of_mail_not_marked_spam_reaches_redis(redis_server):
    node = Node(redis_server)

    def marked(raw, word):
        return node.passage(raw.replace(b"Subject: ", b"Subject: %s " % word) + b"%s urgent reply\r\n" % word)

    passages = [marked(spam(100), b"confidential")]  # with no model
    node.train()
    passages += [marked(ham(100), b"confidential"), marked(spam(100), b"quotable")]
    node.never_mark_spam()
    passages.append(marked(spam(101), b"confidential"))
    assert [passage.verdict.label for passage in passages] == ["unscanned", "ham", "spam", "unsure"]
    node.record(*passages[:2], passages[3])
    words = {word for passage in passages[1:] for word in passage.verdict.message.text.split() if len(word) > 6}
    assert [word for word in words if word.encode() in node.stored()] == []
    node.record(passages[2])
    assert b"quotable" in node.stored()


def test_counts_are_summed_over_workers_in_every_span(redis_server):
    one, two = Node(redis_server).train(), Node(redis_server)
    one.repeat(one.passage(ham(100)), BATCH + 3)
    one.repeat(one.passage(spam(100)), 2)
    two.repeat(two.passage(ham(100)), 4)
    for span in history.SPANS:
        assert two.verdicts(span) == {"ham": BATCH + 3, "unsure": 0, "spam": 2, "unscanned": 4}
    assert all(0 < one.redis.ttl(key) <= 8 * 86400 for key in one.redis.keys("spamd:chart:*"))


def test_nothing_is_lost_or_doubled_between_the_two_threads(redis_server):
    node = Node(redis_server).train()
    passage = node.passage(ham(100))
    copies = [dataclasses.replace(passage, id=str(number)) for number in range(3000)]
    adding = threading.Thread(target=lambda: [node.recorder.add(copy) for copy in copies])
    adding.start()
    while adding.is_alive():
        node.recorder.flush()
    node.recorder.flush()
    assert node.verdicts()["ham"] == 3000
    assert node.ids() == [copy.id for copy in reversed(copies)]


def test_the_oldest_make_room_under_the_cap(redis_server):
    node = Node(redis_server, size=1 << 18).train()
    passage = node.passage(spam(100))
    for times in [1] * 300 + [20] * 100 + [3000] + [20] * 5:
        last = node.repeat(passage, times)
        assert sum(node.redis.memory_usage(key, samples=0) for key in (recent.ROWS, recent.EVIDENCE)) < 1.05 * (1 << 18)
    assert node.ids()[:20] == last[::-1]
    assert len(node.ids()) > 100


def test_one_huge_spam_does_not_push_out_the_others(redis_server):
    node = Node(redis_server, size=1 << 18).train()
    small = node.passage(spam(100))
    padding = b"".join(b"X-Pad-%d: %s\r\n" % (number, b"x" * 900) for number in range(200))
    crowd = ENVELOPE._replace(recipients=tuple(f"user{number}@example.org" for number in range(1000)))
    node.record(small, huge := node.passage(gtube().replace(b"Subject", padding + b"Subject"), crowd))
    assert node.ids() == [huge.id, small.id]
    assert not all(clue.text.startswith("[") for clue in node.explain(small).clues)


def test_old_messages_go_while_newer_ones_come(redis_server):
    node = Node(redis_server, days=1 / 86400).train()
    node.record(first := node.passage(spam(100)))
    assert first.id.encode() in node.stored()
    other = node.passage(spam(101))
    wait_for(lambda: node.repeat(other, 1) and first.id.encode() not in node.stored())
    wait_for(lambda: not node.stored(), what="the rest to expire with nobody running")


def test_turning_it_off_deletes_it_and_keeps_the_charts(redis_server):
    before = Node(redis_server).train()
    before.record(passage := before.passage(spam(100)))
    after = Node(redis_server, enabled=False)
    after.record(passage)
    assert (after.stored(), after.verdicts()["spam"]) == (b"", 2)


def test_what_came_while_redis_was_away_is_written_once_it_is_back(redis_server):
    node = Node(redis_server).train()
    passages = [node.passage(spam(number)) for number in (100, 101)]
    redis_server.stop()
    for passage in passages:
        with pytest.raises(StoreError):
            node.record(passage)
    redis_server.start()
    node.record()
    assert (node.verdicts()["spam"], node.ids()) == (2, [passages[1].id, passages[0].id])


def test_rows_of_one_moment_or_another_release_break_no_listing(redis_server, monkeypatch):
    node = Node(redis_server).train()
    passage, moment = node.passage(ham(100)), time.time()
    node.redis.zadd(recent.ROWS, {b"\x92\xa1x\x91\x91\x01": moment, b"\xc1": moment})
    monkeypatch.setattr(time, "time", lambda: moment)
    written = [node.repeat(passage, 1)[0] for _ in range(400)]
    assert sorted(node.ids()) == written


def test_a_chart_reader_follows_the_last_steps_at_once_and_the_rest_soon(redis_server):
    connection, hour = Node(redis_server).connection, history.SPANS["hour"]
    reader, writer, now = (
        history.ChartReader(connection, hour),
        history.TallyWriter(connection),
        hour.start_of(time.time()),
    )
    reader.read(now)
    for minutes_ago in (10, 1, 0):
        writer.add(history.tally_of(["ham"], ["delivered"], [-1.0], [0.1]), now - 60 * minutes_ago)
    writer.write(now)
    assert reader.read(now + 2).tallies[:, 0].nonzero()[0].tolist() == [58, 59]
    assert reader.read(now + history.REREAD_INTERVAL).tallies[:, 0].nonzero()[0].tolist() == [49, 58, 59]
    assert reader.read(now + 60).tallies[:, 0].nonzero()[0].tolist() == [48, 57, 58]
