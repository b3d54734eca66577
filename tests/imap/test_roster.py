import pytest

from spamd.config.imap import Imap
from spamd.config.values import SecretFile
from spamd.errors import UsageError
from spamd.imap.roster import accounts_of


def names_in(tmp_path, text):
    (file := tmp_path / "accounts").write_bytes(text.encode())
    block = Imap(host="mail.example.org", user="master", password_file=SecretFile(file), accounts_file=file)
    return [account.name for account in accounts_of(block)]


@pytest.mark.parametrize(
    "text",
    [
        "alice\nbob@example.org\n",
        "\ufeffalice\r\nbob@example.org",
        "alice\rbob@example.org\r",
        "# staff\n\n  alice\xa0\t\n\nbob@example.org  # sales\n",
        "Alice\nBOB@Example.org\nalice\n",
    ],
)
def test_the_accounts_file_is_read_as_people_save_it(tmp_path, text):
    assert names_in(tmp_path, text) == ["alice", "bob@example.org"]


@pytest.mark.parametrize("line", ["bob, carol", "bob carol", '"bob"', "bob:{PLAIN}hunter2::", "b\0ob", "Bob <b@c.org>"])
def test_a_line_that_is_no_login_is_named_and_not_quoted(tmp_path, line):
    with pytest.raises(UsageError, match="accounts:2: not a login") as error:
        names_in(tmp_path, f"alice\n{line}\n")
    assert line not in str(error.value)


def test_an_empty_file_is_a_fault_and_one_with_only_a_comment_names_nobody(tmp_path):
    assert names_in(tmp_path, "# nobody yet\n") == []
    with pytest.raises(UsageError, match="is empty"):
        names_in(tmp_path, "")
