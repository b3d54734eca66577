import pytest

from spamd.errors import UsageError
from spamd.mailboxes import Unreadable, read_index
from tests.support.samples import ham, spam

CLEAN = "spam data/1\nham data/two words\n"


def indexed(folder, content):
    (folder / "data").mkdir()
    (folder / "data/1").write_bytes(spam())
    (folder / "data/two words").write_bytes(ham())
    (folder / "index").write_bytes(content)
    return read_index(folder / "index")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-16"),
        b"\n# mine\n  SPAM \t./data/1  \n\n\nHam\tdata/two words",
        'spam\u00a0data/1\nham "data/two words"\n'.encode(),
        CLEAN.replace("/", "\\").encode(),
    ],
)
def test_an_index_as_people_save_it(tmp_path, content):
    assert [(label, each.read()) for label, each in indexed(tmp_path, content)] == [("spam", spam()), ("ham", ham())]


@pytest.mark.parametrize("line", [b"junk data/1", b"spam", b"data/1 spam", b"spam,data/1", b"spam a\0b"])
def test_a_wrong_line_is_named(tmp_path, line):
    with pytest.raises(UsageError, match="index:3: expected `spam PATH` or `ham PATH`"):
        indexed(tmp_path, CLEAN.encode() + line)


def test_an_empty_or_missing_index_is_an_error(tmp_path):
    with pytest.raises(UsageError, match="lists no messages"):
        indexed(tmp_path, b"\n")
    with pytest.raises(UsageError, match="No such file"):
        read_index(tmp_path / "missing")


def test_a_missing_message_is_unreadable_by_itself(tmp_path):
    (_, missing), *rest = indexed(tmp_path, b"ham gone\n" + CLEAN.encode())
    with pytest.raises(Unreadable, match="gone: No such file"):
        missing.read()
    assert len(rest) == 2
