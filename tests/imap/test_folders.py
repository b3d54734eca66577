import pytest
from hypothesis import given
from hypothesis import strategies as st
from imapclient import imap_utf7

from spamd.config.imap import Imap
from spamd.config.values import SecretFile
from spamd.imap import session
from spamd.imap.folders import roles_of
from spamd.imap.roster import Account
from spamd.imap.session import Listed, Namespaces

NAMESPACES = Namespaces(("", "Virtual/", "Removed/", "Archives/"), ("Shared/",))


def role(name, attributes="", delimiter="/", namespaces=NAMESPACES, beside=(), **settings):
    block = Imap(host="mail.example.org", user="alice", password_file=SecretFile.parse("password"), **settings)
    folder = Listed(imap_utf7.encode(name).decode(), delimiter, frozenset(attributes.split()))
    return roles_of([folder, *beside], namespaces, Account(block, "alice"), [block])[folder.name]


@pytest.mark.parametrize(
    ("expected", "names"),
    [
        (
            "junk",
            "Junk, SPAM, INBOX/Junk E-mail, [Gmail]/Spam, Спам, 迷惑メール, Courrier indésirable, Junk/2026, Bulk",
        ),
        ("ordinary", "INBOX, Archive/2026, Not spam, NotJunk, Kein Spam, Notes, R&D, Archives/2020"),
        ("aside", "Sent, Entwürfe, Sent/2026, Shared/bob/INBOX"),
        ("trash", "Trash, Papierkorb/Projekt, Trash/Junk"),
        ("unread", "Projects/Bin, Projects/Spam, Learn_spam, EXPUNGED"),
        ("unread", "Virtual/All, Removed/Junk, Shared/bob/Junk, Shared/bob/Trash"),
    ],
)
def test_a_folder_is_known_by_its_name_and_its_namespace(expected, names):
    assert {name: role(name) for name in names.split(", ")} == dict.fromkeys(names.split(", "), expected)


def test_special_use_comes_before_the_name_and_covers_subfolders():
    marked = [Listed("Quarantine", "/", frozenset(["\\junk"]))]
    assert [role(name, beside=marked) for name in ("Quarantine/Old", "Spam", "Bulk")] == ["junk", "junk", "unread"]
    assert [role("Stuff", use) for use in ("\\trash", "\\all", "\\noselect", "\\archive")] == [
        "trash",
        "unread",
        "unread",
        "ordinary",
    ]
    assert role("Shared/bob/Quarantine", "\\junk") != "junk"


@pytest.mark.parametrize(("prefix", "delimiter"), [("INBOX.", "."), ("Mail/", "/"), ("", "\\"), ("", "")])
def test_any_prefix_and_delimiter(prefix, delimiter):
    assert role(prefix + "Junk", delimiter=delimiter, namespaces=Namespaces((prefix,))) == "junk"


def test_configured_names_have_slashes_and_any_letter_case_and_may_leave_out_the_inbox():
    settings = {"junk_folders": ("müll/werbung",), "trash_folders": ("Weg",), "ignored_folders": ("Junk/Keep/",)}
    names = ("INBOX.Müll.Werbung", "INBOX.Müll", "Weg.Alt", "Junk.Keep")
    assert [role(name, delimiter=".", **settings) for name in names] == ["junk", "ordinary", "trash", "unread"]


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126), min_size=1).filter(lambda n: n.upper() != "INBOX"))
def test_any_name_survives_as_a_quoted_string_or_a_literal_and_has_a_role(name):
    quoted, literal = session._quoted(name), (b"{%d}" % len(name), name.encode())
    for line in session._lines([quoted.encode() + b" (UIDNEXT 1)", literal, b" (UIDNEXT 1)"]):
        assert session._unquoted(session._STATUS.match(line)[1]) == name
    block = Imap(host="mail.example.org", user="alice", password_file=SecretFile.parse("password"))
    assert name in roles_of([Listed(name, "/", frozenset())], NAMESPACES, Account(block, "alice"), [block])
