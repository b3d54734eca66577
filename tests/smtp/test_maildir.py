import os
import stat

from tests.smtp.door import MAIL, RCPT, unstamped
from tests.support.samples import gtube, ham


def stored(folder):
    return [unstamped(path.read_bytes()) for path in folder.glob("new/*")]


def test_mail_is_stored_privately_and_spam_in_junk(make_door, tmp_path):
    door = make_door(next_hop=f"maildir://{tmp_path}/a/Maildir")
    assert door.send(ham() * 10_000)[:3] == door.send(gtube())[:3] == "250"
    maildir = tmp_path / "a/Maildir"
    assert (stored(maildir), stored(maildir / ".Junk")) == ([ham() * 10_000], [gtube()])
    assert not any(path.stat().st_mode & 0o077 for path in (maildir, *maildir.rglob("*")))


def test_the_250_waits_for_fsync_of_the_file_and_its_folder(make_door, tmp_path, monkeypatch):
    door = make_door(next_hop=f"maildir://{tmp_path}")
    door.send()
    for is_that_kind in (stat.S_ISDIR, stat.S_ISREG):

        def fsync(descriptor, is_that_kind=is_that_kind):
            if is_that_kind(os.fstat(descriptor).st_mode):
                raise OSError(28, "No space left on device")

        monkeypatch.setattr(os, "fsync", fsync)
        assert door.send().startswith("452")
    assert not list(tmp_path.glob("tmp/*"))


def test_a_maildir_that_cannot_be_made_is_a_451(make_door, tmp_path):
    (tmp_path / "file").touch()
    assert make_door(next_hop=f"maildir://{tmp_path}/file/Maildir").send().startswith("451")


def test_a_real_queue_cannot_drain_into_the_fallback_maildir(make_door, tmp_path):
    door, forwarded = make_door(next_hop=None), ("XFORWARD ADDR=192.0.2.7", MAIL, RCPT)
    assert door.send(envelope=forwarded).startswith("451 4.3.5")
    assert door.send().startswith("250")
    assert stored(door.site.state / "Maildir") == [ham()]
    assert make_door(next_hop=f"maildir://{tmp_path}").send(envelope=forwarded).startswith("250")
