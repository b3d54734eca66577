import threading
from pathlib import Path

import fakeredis
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.bayes.lesson import ADMIN, LABELS, Rank, Report, Vote
from spamd.buckets import TABLE_SIZE, Buckets
from spamd.config import Config
from spamd.config.store import Redis, RedisUrl
from spamd.errors import StoreError
from spamd.store import format as stored
from spamd.store import ledger as module
from spamd.store.connection import Connection
from spamd.store.ledger import StoredLedger
from spamd.store.mirror import Mirror
from spamd.store.model import summary

ROOM = 1 << 20


def report(number, label="spam", account=ADMIN, rank=Rank.PERSON, time=1.0):
    chance = np.random.default_rng(number)
    fields = [np.unique(chance.integers(5000, 5400, size)).astype(np.uint32) for size in (60, 0, 9)]
    buckets = Buckets(np.concatenate(fields), tuple(map(len, fields)))
    return Report(number.to_bytes(16), buckets, Vote(account, label, rank, time))


def apply(writer, action):
    return writer.change(lambda _, ledger: (action(ledger), None))


def sum_of_rows(client):
    counts = np.zeros((TABLE_SIZE, 2), np.int64)
    features = client.hgetall(stored.BUCKETS)
    for digest, row in client.hgetall(stored.LESSONS).items():
        lesson = stored.decode_lesson(digest, row, features.pop(digest))
        if len(lesson.amounts):
            np.add.at(counts[:, LABELS.index(lesson.label)], lesson.buckets.indices, lesson.amounts)
    assert not features, "features without a row"
    return counts


def counts_in(connection, mirror=None):
    mirror = mirror or Mirror(connection)
    mirror.refresh()
    return mirror.snapshot.counts


@pytest.fixture
def connection(redis_server):
    return Connection.to(Config(state_dir=Path(), redis=Redis(url=RedisUrl(redis_server.url))))


numbers, accounts = st.integers(0, 11), st.sampled_from([ADMIN, "a", "b"])
lessons = st.tuples(numbers, st.sampled_from(LABELS), accounts, st.sampled_from(Rank))
steps = st.one_of(
    st.tuples(st.just("learn"), st.lists(lessons, min_size=1, max_size=8)),
    st.tuples(st.just("learn"), st.lists(lessons, min_size=1, max_size=1)),
    st.tuples(st.just("forget"), st.lists(numbers, max_size=4)),
    st.tuples(st.just("forget_account"), st.sampled_from(["a", "b"])),
    st.tuples(st.just("rebuild"), st.none()),
)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 1), steps), min_size=3, max_size=10), st.sampled_from([2500, ROOM]))
def test_counts_equal_the_sum_of_the_ledger_and_the_mirror_equals_the_counts(
    redis_server, connection, monkeypatch, script, room
):
    monkeypatch.setattr(module, "JOURNAL_BYTES", 6000)  # so that the journal is folded on the way
    redis_server.client.flushall()
    writers, follower = [StoredLedger(connection, room), StoredLedger(connection, room)], Mirror(connection)
    for time, (who, (verb, what)) in enumerate(script):
        actions = {
            "learn": lambda ledger, what=what, time=time: ledger.learn_many([report(*each, time) for each in what]),
            "forget": lambda ledger, what=what: ledger.forget([number.to_bytes(16) for number in what]),
            "forget_account": lambda ledger, what=what: ledger.forget_account(what),
            "rebuild": lambda ledger: ledger.rebuild(),
        }
        apply(writers[who], actions[verb])
        expected = sum_of_rows(redis_server.client)
        assert np.array_equal(counts_in(connection, follower), expected)
    assert np.array_equal(counts_in(connection), expected)
    assert sum(summary(connection).lessons.values()) == redis_server.client.hlen(stored.LESSONS)
    assert writers[0].read()[1].lessons.keys() == set(redis_server.client.hkeys(stored.LESSONS))


def test_writers_at_once_lose_no_lesson_and_a_reader_sees_whole_versions(redis_server, connection):
    def teach(start):
        writer = StoredLedger(connection, ROOM)
        for number in range(start, start + 15):
            apply(writer, lambda ledger, number=number: ledger.learn(report(number, LABELS[number % 2])))

    threads = [threading.Thread(target=teach, args=(start,)) for start in (0, 100, 200)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        head, ledger = StoredLedger(connection, ROOM).read()
        assert len(ledger.lessons) == head.version
    assert sum(summary(connection).lessons.values()) == 45
    assert np.array_equal(counts_in(connection), sum_of_rows(redis_server.client))


def test_a_change_that_loses_the_race_is_worked_out_again(redis_server, connection):
    def slow(ledger):
        if not ledger.lessons:  # its lease lapses, and another writer gets in
            redis_server.client.delete("spamd:writer")
            apply(StoredLedger(connection, ROOM), lambda other: other.learn(report(1, "ham")))
        return ledger.learn(report(2))

    assert apply(StoredLedger(connection, ROOM), slow) == "learned"
    assert summary(connection).lessons == {"ham": 1, "spam": 1}
    assert np.array_equal(counts_in(connection), sum_of_rows(redis_server.client))


def test_a_lesson_that_redis_refuses_leaves_no_trace(redis_server, connection):
    writer = StoredLedger(connection, ROOM)
    apply(writer, lambda ledger: ledger.learn(report(1)))

    def fills_redis(ledger):
        redis_server.client.config_set("maxmemory", 1)
        return ledger.learn(report(2))

    with pytest.raises(StoreError, match="is full"):
        apply(writer, fills_redis)
    redis_server.client.config_set("maxmemory", 0)
    assert apply(writer, lambda ledger: ledger.learn(report(2))) == "learned"
    assert np.array_equal(counts_in(connection), sum_of_rows(redis_server.client))


def test_a_mirror_follows_a_history_that_forked_at_the_same_version(redis_server, connection):
    client, mirror = redis_server.client, Mirror(connection)
    apply(StoredLedger(connection, ROOM), lambda ledger: ledger.learn(report(1)))
    saved = {key: client.dump(key) for key in client.scan_iter()}
    apply(StoredLedger(connection, ROOM), lambda ledger: ledger.learn(report(2, "ham")))
    mirror.refresh()
    client.flushall()
    for key, value in saved.items():
        client.restore(key, 0, value)
    for number in (3, 4):
        apply(StoredLedger(connection, ROOM), lambda ledger, number=number: ledger.learn(report(number, "ham")))
    assert np.array_equal(counts_in(connection, mirror), sum_of_rows(client))


@pytest.mark.parametrize("key", [stored.COUNTS, stored.JOURNAL, stored.LESSONS, stored.BUCKETS])
def test_an_evicted_key_is_reported_and_never_read_as_zeros(redis_server, connection, key):
    for number in (1, 2):
        apply(StoredLedger(connection, ROOM), lambda ledger, number=number: ledger.learn(report(number)))
    redis_server.client.delete(key)
    with pytest.raises(StoreError, match=r"damaged.*spamd restore"):
        StoredLedger(connection, ROOM).read()


def test_a_model_of_a_newer_format_is_refused():
    client = fakeredis.FakeRedis()
    client.hset(stored.MODEL, "format", stored.FORMAT + 1)
    with pytest.raises(StoreError, match="upgrade spamd"):
        StoredLedger(Connection(client, "Redis"), ROOM).read()
