"""What users have stored must open in every later release, so these bytes never change without a migration."""

import hashlib

import fakeredis
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.bayes.lesson import Lesson, Rank, Vote
from spamd.buckets import TABLE_SIZE, Buckets
from spamd.errors import SpamdError
from spamd.store import backup
from spamd.store import format as stored
from spamd.store.connection import Connection
from spamd.store.ledger import StoredLedger
from spamd.store.mirror import Mirror

DIGEST = b"0123456789abcdef"
ROW = b'["spam",-0.5,[["alice","spam",3,1.5]]]\n' + bytes.fromhex("0700 0700 0900")
FEATURES = bytes.fromhex("03 0200 0000 0100 010000 ffff0f 563402")
BODY = b"spamd-backup 1\n" + DIGEST + bytes.fromhex("2d000000 10000000") + ROW + FEATURES
BACKUP = BODY + hashlib.sha256(BODY).digest()


def plain(lesson):
    return (
        lesson.digest,
        lesson.buckets.indices.tolist(),
        lesson.buckets.sizes,
        lesson.votes,
        lesson.label,
        lesson.amounts.tolist(),
        lesson.margin,
    )


def test_a_format_1_backup_opens_and_is_written_again_byte_for_byte(tmp_path):
    (tmp_path / "old").write_bytes(BACKUP)
    (lesson,) = backup.read(tmp_path / "old")
    votes = (Vote("alice", "spam", Rank.PERSON, 1.5),)
    assert plain(lesson) == (DIGEST, [1, TABLE_SIZE - 1, 0x23456], (2, 0, 1), votes, "spam", [7, 7, 9], -0.5)
    backup.write(tmp_path / "new", [lesson])
    assert (tmp_path / "new").read_bytes() == BACKUP
    assert (tmp_path / "new").stat().st_mode & 0o077 == 0


def test_a_format_1_model_opens():
    client, table = fakeredis.FakeRedis(), bytearray(8 << 20)
    table[12], table[-4] = 7, 7
    client.set("spamd:counts", bytes(table))
    client.rpush("spamd:journal", b"a" * 16 + bytes.fromhex("01000000 ad680400 09000000") + DIGEST)
    client.hset("spamd:lessons", DIGEST, ROW)
    client.hset("spamd:buckets", DIGEST, FEATURES)
    head = {"format": 1, "id": '"m"', "version": 2, "token": f'"{"b" * 16}"', "journal_start": 1, "journal_size": 44}
    client.hset("spamd:model", mapping=head | {"lessons": '{"ham": 0, "spam": 1}', "size": 9, "last_lesson": "null"})
    mirror = Mirror(Connection(client, "Redis"))
    mirror.refresh()
    counts = mirror.snapshot.counts
    assert (counts[1, 1], counts[-1, 1], counts[0x23456, 1], counts.sum()) == (7, 7, 9, 23)
    assert np.array_equal(StoredLedger(Connection(client, "Redis"), 1 << 20).read()[1].counts, counts)


@given(
    st.lists(st.lists(st.integers(0, TABLE_SIZE - 1), max_size=9), min_size=1, max_size=12), st.text(), st.booleans()
)
def test_a_lesson_decodes_as_it_was(fields, account, weighted):
    buckets = Buckets(np.array([index for field in fields for index in field], np.uint32), tuple(map(len, fields)))
    amounts = np.arange(len(buckets.indices) * weighted, dtype=np.uint16)
    lesson = Lesson(
        DIGEST, buckets, (Vote(account, "ham", Rank.KEPT, 1e9 / 3),), "ham", amounts, 0.1 if weighted else None
    )
    assert plain(stored.decode_lesson(DIGEST, stored.encode_row(lesson), stored.encode_buckets(buckets))) == plain(
        lesson
    )


def test_every_cut_and_every_changed_byte_of_a_backup_is_refused(tmp_path):
    for at in range(len(BACKUP)):
        for spoiled in (BACKUP[:at], BACKUP[:at] + bytes([BACKUP[at] ^ 1]) + BACKUP[at + 1 :]):
            (tmp_path / "file").write_bytes(spoiled)
            with pytest.raises(SpamdError):
                backup.read(tmp_path / "file")
