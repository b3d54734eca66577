import gzip
import io
import mailbox
import os
import subprocess
import tempfile
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.errors import UsageError
from spamd.mailboxes import Unreadable, find, mbox, source
from tests.support.samples import ham, spam
from tests.support.system import need

FROM = b"From a@example.net Mon Jan  4 10:00:00 2027\n"


def lf(raw):
    return raw.replace(b"\r\n", b"\n")


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def found(path, label=None):
    return [each.read() for each in find([str(path)], label)]


def as_mbox(*messages, separator=FROM):
    return b"".join(separator + lf(message) + b"\n" for message in messages)


def test_a_maildirs_junk_trash_and_deleted_mail_are_not_ham(tmp_path):
    files = {"cur/1:2,S": ham(1), "new/2.M1.spam.example.org": ham(2), ".Lists.python/cur/3:2,": ham(3)}
    files |= {".Junk/cur/4:2,S": spam(4), ".INBOX.Spam.old/new/5": spam(5), ".&BCEEPwQwBDw-/new/6": spam(6)}
    files |= {".Trash/cur/7:2,": spam(7), "cur/8:2,ST": spam(8), "tmp/9": b"unfinis", ".Junk/maildirfolder": b""}
    write(tmp_path, files | {"dovecot-uidlist": b"3 V1", "dovecot.index.log": b"\1\3", "subscriptions": b"Junk"})
    assert found(tmp_path, "ham") == [ham(3), ham(1), ham(2)]
    assert found(tmp_path / ".Junk", "spam") == found(tmp_path / ".Junk", "ham") == [spam(4)]
    assert len(found(tmp_path)) == 8


def test_thunderbirds_folders_without_indexes_or_deleted_mail(tmp_path):
    kept, deleted = (b"X-Mozilla-Status: %s\n" % status + ham(1) for status in (b"0001", b"0009"))
    inbox = as_mbox(kept, deleted, ham(2), separator=b"From - Mon Jan 04 10:00:00 2027\n").replace(b"\n", b"\r\n")
    files = {"Inbox": inbox, "Inbox.sbd/Work": as_mbox(ham(3), ham(4), separator=b"From \n"), "Junk": as_mbox(spam())}
    files |= {"Empty": b"", "Empty.msf": b"//", "Inbox.msf": b"// <!-- <mdb:mork", "msgFilterRules.dat": b"version=9"}
    assert list(map(lf, found(write(tmp_path, files), "ham"))) == list(map(lf, [kept, ham(2), ham(3), ham(4)]))


def test_apple_mail_without_its_lengths_flags_or_attachments(tmp_path):
    def emlx(raw):
        return b"%-10d\n%s<?xml version='1.0'?><plist/>" % (len(raw), raw)

    files = {
        "INBOX.mbox/A/Data/Messages/1.emlx": emlx(ham(1)),
        "INBOX.mbox/A/Data/Messages/2.partial.emlx": emlx(ham(2)),
    }
    files |= {
        "INBOX.mbox/A/Data/Attachments/2/a.txt": b"text",
        "INBOX.mbox/Info.plist": b"<plist/>",
        ".DS_Store": b"\0",
    }
    files |= {"Junk.mbox/A/Data/Messages/3.emlx": emlx(spam()), "MailData/Envelope Index": b"SQLite"}
    files |= {"Sorted.mbox/mbox": as_mbox(ham(3)), "Sorted.mbox/table_of_contents": b"\0"}
    assert found(write(tmp_path, files), "ham") == [ham(1), ham(2), lf(ham(3))]


def test_gmails_spam_and_trash_are_not_ham(tmp_path):
    labels = [b"Inbox,Opened", b"Spam,Unread", b"Opened,\n Trash", b"=?UTF-8?B?0KHQv9Cw0Lw=?="]
    messages = [b"X-GM-THRID: 1\nX-Gmail-Labels: %s\n" % each + lf(ham()) for each in labels]
    export = as_mbox(*messages, separator=b"From 17@xxx Mon Jan 04 10:00:00 +0000 2027\n")
    write(tmp_path, {"All mail Including Spam and Trash.mbox": export})
    assert found(tmp_path, "ham") == messages[:1]
    assert found(tmp_path) == messages


@pytest.mark.parametrize(
    ("layout", "compression"), [("maildir", ""), ("maildir", "gz"), ("mbox", ""), ("sdbox", ""), ("sdbox", "gz")]
)
def test_mail_as_real_dovecot_leaves_it(dovecot_folder, layout, compression):
    folder = dovecot_folder(layout, compression, {"INBOX": [ham(1), ham(2)], "Junk": [spam()]})
    texts = sorted(lf(raw).partition(b"\n\n")[2] for raw in found(folder, "ham"))
    assert texts == sorted(lf(raw).partition(b"\n\n")[2] for raw in (ham(1), ham(2)))
    assert len(found(folder)) == 3


def test_dovecots_mdbox_is_refused_with_the_way_out(dovecot_folder):
    with pytest.raises(Unreadable, match=r"mdbox.*IMAP"):
        found(dovecot_folder("mdbox", "", {"INBOX": [ham()]}))


@pytest.fixture
def dovecot_folder():
    """Mail saved by doveadm, which needs no running server."""
    doveadm = need("doveadm", "dovecot-core")
    with tempfile.TemporaryDirectory() as name:  # not pytest's folder, which Dovecot's user may not enter
        home = Path(name)
        home.chmod(0o777)

        def save(layout, compression, folders):
            settings = (
                f"mail_location = {layout}:{home}/mail\nbase_dir = {home}/run\nssl = no\nstats_writer_socket_path =\n"
            )
            settings += f"mail_plugins = zlib\nplugin {{\nzlib_save = {compression}\n}}\n" if compression else ""
            (home / "conf").write_text(settings)
            user = {"user": "nobody", "group": 65534} if os.geteuid() == 0 else {}

            def run(*words, **more):
                environment = {"HOME": name, "USER": "nobody"}
                subprocess.run(
                    [doveadm, "-c", home / "conf", *words], env=environment, cwd=home, check=True, **user, **more
                )

            run("mailbox", "create", "Junk", "Empty")
            for folder, messages in folders.items():
                for raw in messages:
                    run("save", "-m", folder, input=raw)
            return home / "mail"

        yield save


_LINES = [b"From here on", b">From there", b"", b"Note: text", b"From me at 10:30"]


@given(st.lists(st.lists(st.sampled_from(_LINES)), min_size=1, max_size=4), st.integers(1, 60))
def test_an_mbox_gives_back_its_messages_however_it_is_cut_into_blocks(bodies, block):
    messages = [b"Subject: a\n\n" + b"".join(line + b"\n" for line in body) for body in bodies]
    escaped = [raw.replace(b"\n>From", b"\n>>From").replace(b"\nFrom", b"\n>From") for raw in messages]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mbox, "BLOCK_BYTES", block)
        assert list(mbox.messages(FROM, io.BytesIO(as_mbox(*escaped)[len(FROM) :]))) == messages


def test_an_unescaped_from_in_the_text_starts_no_message(tmp_path):
    raw = b"Subject: a\n\nFrom what I hear\nNote: this\n"
    assert found(write(tmp_path, {"box": as_mbox(raw, raw)})) == [raw, raw]


def test_an_mbox_that_the_standard_library_wrote_is_numbered(tmp_path):
    box = mailbox.mbox(tmp_path / "box")
    for number in range(3):
        box.add(lf(ham(number)))
    box.close()
    expected = [(f"{tmp_path}/box:{number + 1}", lf(ham(number))) for number in range(3)]
    assert [(each.name, each.read()) for each in find([str(tmp_path / "box")])] == expected


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 1)], ids=["plain", "gz"])
def test_a_large_mbox_is_read_in_flat_memory(tmp_path, pack):
    write(tmp_path, {"box": pack(as_mbox(ham() + b"a line\n" * 5000) * 1500)})
    tracemalloc.start()
    count = sum(len(each.read()) > 35_000 for each in find([str(tmp_path)]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1500
    assert peak < 10 << 20


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gz"])
@pytest.mark.parametrize(("data", "messages"), [(ham(), [ham()]), (as_mbox(ham(), spam()), [lf(ham()), lf(spam())])])
def test_a_dash_reads_standard_input(monkeypatch, pack, data, messages):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(pack(data))))
    assert found("-") == messages


@pytest.mark.parametrize("name", ["a.eml", "a"])
@pytest.mark.parametrize(
    "save",
    [
        lambda raw: b"\xef\xbb\xbf" + raw,
        lambda raw: b"\n \n" + raw,
        lambda raw: raw.decode().encode("utf-16"),
        lambda raw: raw.replace(b"\n", b"\r"),
        gzip.compress,
    ],
    ids=["BOM", "blank lines", "UTF-16", "CR", "gzip"],
)
def test_a_message_as_an_editor_saved_it(tmp_path, name, save):
    assert found(write(tmp_path, {name: save(lf(ham()))})) == [lf(ham())]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a", b"", "empty"),
        ("a", b"\x89PNG\r\n\x1a\n\0\0", "binary data"),
        ("a", gzip.compress(ham())[:-20], "damaged gzip"),
        ("a.eml", gzip.compress(ham())[:-20], "damaged gzip"),
        ("a", ham() * 20, "not one message"),
        ("a.eml", gzip.compress(ham() * 20), "not one message"),
    ],
    ids=range(6),
)
def test_one_bad_file_says_why_and_stops_nothing(tmp_path, monkeypatch, name, content, cause):
    monkeypatch.setattr(source, "MAX_MESSAGE_BYTES", 5000)
    bad, good = find([str(write(tmp_path, {name: content, "b": ham()}))])
    with pytest.raises(Unreadable, match=cause):
        bad.read()
    assert good.read() == ham()


def test_a_link_in_a_circle_and_a_pipe_do_not_hang_it(tmp_path):
    write(tmp_path, {"a": ham()})
    (tmp_path / "circle").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert [each.problem for each in find([str(tmp_path)])] == ["", "not a regular file"]


def test_a_missing_path_is_an_error_before_anything_is_read(tmp_path):
    with pytest.raises(UsageError, match="missing: No such file"):
        find([str(tmp_path), str(tmp_path / "missing")])


def test_train_learns_a_maildirs_junk_only_as_spam_and_reads_each_clients_files(make_spamd, tmp_path):
    files = {"Maildir/cur/1:2,S": ham(1), "Maildir/.Junk/new/2": spam(2), "Maildir/dovecot.index.cache": b"\1\0"}
    files |= {"Thunderbird/Inbox": as_mbox(ham(3), ham(1)), "Thunderbird/Inbox.msf": b"// mork"}
    files |= {"Apple/Messages/4.emlx": b"%d\n%s<plist/>" % (len(ham(4)), ham(4))}
    files |= {"Takeout/All.mbox.gz": gzip.compress(as_mbox(ham(5), b"X-Gmail-Labels: Spam\n" + spam(6)))}
    mail, spamd = write(tmp_path / "mail", files), make_spamd()
    done = spamd.run("train", "--ham", mail, "--spam", mail / "Maildir/.Junk")
    assert done.stdout == "5 learned, 1 already known, 0 unreadable\n"
    assert spamd.status()["lessons"] == {"ham": 4, "spam": 1}
