"""What users do in their folders, and what it teaches."""

from email.message import EmailMessage
from email.policy import SMTP

import pytest

from spamd.imap import survey
from spamd.mail.digest import digest
from tests.imap.site import HAM, KEPT, SPAM, User, stamped
from tests.support.dovecot import Dovecot
from tests.support.samples import gtube, ham, spam
from tests.support.system import wait_for

SEEN, ANSWERED, FLAGGED = r"\Seen", r"\Answered", r"\Flagged"


@pytest.mark.parametrize("by", ["MOVE", "COPY", "APPEND"])
def test_into_junk_is_spam_and_back_is_ham_however_the_client_moves(user, learn, by):
    user.dovecot.deliver(message := stamped(spam(), "ham"), user.name)
    site = learn(user.block())
    assert site.taught(message) is None
    user.moves(message, "INBOX", "Junk", by)
    assert site.taught(message) == SPAM
    user.moves(message, "Junk", "INBOX", by)
    assert site.taught(message) == HAM
    assert len(site.lessons()) == 1


def test_our_own_verdict_in_junk_is_no_lesson_but_any_other_mail_there_is(user, learn):
    site = learn(user.block()).settle()
    by_another = b"X-Spam-Flag: YES\r\nX-Spam-Status: Yes, score=9.1 required=5.0 tests=BAYES_99\r\n" + spam(3)
    messages = [stamped(spam(1), "spam"), stamped(spam(2), "unsure"), by_another, gtube()]
    assert site.taught(*(user.has(message, "Junk") for message in messages)) == [None, SPAM, SPAM, None]


def test_emptying_junk_or_moving_to_trash_teaches_no_ham_and_keeps_the_spam(user, learn):
    messages = [user.has(each, "Junk", [SEEN], 9) for each in (spam(1), spam(2), stamped(spam(3), "spam"))]
    site = learn(user.block()).settle()
    user.moves(messages[0], "Junk", "Trash")
    user.moves(messages[2], "Junk", "Trash", "COPY")
    user.client.delete_messages(user.client.search())
    user.client.expunge()
    assert site.taught(*messages) == [SPAM, SPAM, None]


def test_from_junk_to_any_other_folder_is_ham(user, learn):
    targets = ["Archive", "Sent", "Not spam", "Projects.Später"]
    messages = [user.has(stamped(ham(number), "spam"), "Junk") for number in range(len(targets))]
    site = learn(user.block()).settle()
    for message, target in zip(messages, targets, strict=True):
        user.client.folder_exists(target) or user.client.create_folder(target)
        user.moves(message, "Junk", target)
    assert site.taught(*messages) == [HAM] * len(targets)


def test_mail_taken_back_out_of_trash_after_junk_is_ham(user, learn):
    message = user.has(ham(), "Junk")
    site = learn(user.block()).settle()
    user.moves(message, "Junk", "Trash")
    site.settle()
    user.moves(message, "Trash", "INBOX")
    assert site.taught(message) == HAM


@pytest.mark.parametrize(("verdict", "pause"), [("ham", True), ("ham", False), ("spam", True)])
def test_after_ten_moves_back_and_forth_only_the_last_counts(user, learn, verdict, pause):
    message, reference = user.has(stamped(spam(), verdict), "Junk"), None
    site = learn(user.block()).settle()
    for _ in range(5):
        for source, target in (("Junk", "INBOX"), ("INBOX", "Junk")):
            user.moves(message, source, target)
            if pause:
                site.settle()
        reference = reference or site.settle().lessons()[digest(message)]
    ((lesson,), (vote,)) = site.settle().lessons().values(), site.lessons()[digest(message)].votes
    assert (lesson.label, vote.label, list(lesson.amounts)) == ("spam", "spam", list(reference.amounts))


def test_a_second_delivery_of_junked_mail_is_no_rescue(user, learn):
    user.dovecot.deliver(spam(), user.name)
    user.moves(spam(), "INBOX", "Junk")
    site = learn(user.block()).settle()
    user.dovecot.deliver(spam(), user.name)
    assert site.taught(spam()) == SPAM


def test_a_copy_left_in_the_inbox_does_not_undo_the_report(user, learn):
    message = user.has(spam())
    site = learn(user.block(kept_days=0)).settle()
    user.client.copy(user.select(message, "INBOX"), "Junk")
    site.settle()
    user.flags(message, SEEN)
    assert site.taught(message) == SPAM


def test_a_client_caught_between_copy_and_delete_is_waited_for(user, learn, monkeypatch):
    site = learn(user.block()).settle()
    site.stop()
    message = user.has(ham(), "Junk")
    user.client.copy(uids := user.select(message, "Junk"), "INBOX")
    found = survey.is_in_two_places
    monkeypatch.setattr(survey, "is_in_two_places", lambda copies: found(copies) and user.client.delete_messages(uids))
    assert site.start().taught(message) == HAM


def test_untagged_mail_that_was_answered_flagged_or_read_and_kept_is_weak_ham(user, learn):
    site = learn(user.block()).settle()
    answered, flagged, read_today, unread = (user.has(stamped(ham(n), "ham"), days_old=n // 3 * 9) for n in range(4))
    kept, filed = user.has(ham(5), "INBOX", [SEEN], 4), user.has(ham(6), "Archive", [SEEN], 4)
    site.settle()
    for message, flag in ((answered, ANSWERED), (flagged, FLAGGED), (read_today, SEEN)):
        user.flags(message, flag)
    assert site.taught(answered, flagged, kept, filed, read_today, unread) == [KEPT] * 4 + [None] * 2


def test_read_mail_ripens_though_nothing_in_the_folder_changes(user, learn):
    site = learn(user.block(kept_days=3 / 86400)).settle()
    message = user.has(ham(), flags=[SEEN])
    wait_for(lambda: site.taught(message) == KEPT)


def test_mail_that_is_local_deleted_or_in_sent_drafts_or_trash_is_not_kept_ham(user, learn):
    site = learn(user.block()).settle()
    hops = [
        b"from pc (pc.example.net [198.51.100.9])\r\n\tby mx.example.org (Postfix) with ESMTPSA id 1; today",
        b"by mx.example.org (Postfix, from userid 1000) id 2; today",
    ]
    messages = [user.has(b"Received: %s\r\n" % hop + ham(n), "INBOX", [SEEN], 9) for n, hop in enumerate(hops)]
    messages.append(user.has(ham(2).replace(b"198.51.100", b"192.168.0"), "INBOX", [SEEN], 9))
    messages.append(user.has(ham(3), "INBOX", [SEEN, r"\Deleted"], 9))
    messages.append(user.has(b"X-Spam-Flag: YES\r\n" + ham(4), "INBOX", [SEEN], 9))
    folders = ["Sent", "Drafts", "Trash", "Trash.Old project"]
    messages += [user.has(ham(5 + n), folder, [SEEN, ANSWERED], 9) for n, folder in enumerate(folders)]
    assert site.taught(*messages) == [None] * len(messages)


def test_reading_flagging_or_not_junk_keywords_never_make_tagged_mail_ham_but_an_answer_does(user, learn):
    site = learn(user.block()).settle()
    weak = user.has(stamped(spam(1), "spam"), "INBOX", [SEEN, FLAGGED, "NonJunk", "$NotJunk"], 9)
    answered = user.has(stamped(ham(), "spam"))
    assert site.taught(weak, answered) == [None, None]
    user.flags(answered, ANSWERED)
    assert site.taught(weak, answered) == [None, HAM]
    user.moves(answered, "INBOX", "Junk")
    assert site.taught(answered) == SPAM


def test_with_a_site_wide_sieve_rule_tagged_mail_elsewhere_was_rescued(user, learn):
    before = user.has(stamped(ham(1), "spam"))
    site = learn(user.block(sieve_files_spam=True)).settle()
    rescued, trashed = user.has(stamped(ham(2), "spam")), user.has(stamped(spam(), "spam"), "Trash")
    assert site.taught(before, rescued, trashed) == [HAM, HAM, None]


def test_the_junk_keyword_counts_as_a_move_and_thunderbirds_own_does_not(user, learn):
    marked, guessed, tagged = user.has(spam(1)), user.has(spam(2), days_old=9), user.has(stamped(spam(3), "spam"))
    site = learn(user.block()).settle()
    user.flags(marked, "$Junk")
    user.flags(tagged, "$Junk")
    user.flags(guessed, "Junk", SEEN)
    assert site.taught(marked, guessed, tagged) == [SPAM, None, None]
    user.moves(marked, "INBOX", "Archive")
    assert site.taught(marked) == SPAM
    user.flags(marked, "$NotJunk", folder="Archive")
    user.flags(tagged, "$NotJunk")
    assert site.taught(marked, tagged) == [HAM, None]


def test_a_rescue_counts_though_the_junk_keyword_stays_on(user, learn):
    message = user.has(ham(), "Junk", ["$Junk"])
    site = learn(user.block()).settle()
    user.moves(message, "Junk", "INBOX")
    assert site.taught(message) == HAM


def test_kept_mail_never_overrides_another_users_report(user, make_user, learn):
    other = make_user()
    site = learn(user.block(), other.block())
    assert site.taught(user.has(spam(), "Junk")) == SPAM
    assert site.taught(other.has(spam(), "INBOX", [SEEN], 9)) == SPAM


def test_where_users_disagree_the_majority_stands(make_user, learn):
    users = [make_user() for _ in range(3)]
    site = learn(*(each.block() for each in users))
    for each in users:
        each.has(spam(), "Junk")
    site.settle()
    users[0].moves(spam(), "Junk", "INBOX")
    assert site.taught(spam()) == SPAM
    users[1].moves(spam(), "Junk", "INBOX")
    assert site.taught(spam()) == HAM


def forward(*messages, subject="Fwd: look at this"):
    note = EmailMessage(SMTP)
    note["From"], note["Subject"] = "alice@example.org", subject
    head = note.as_bytes().rstrip() + b'\r\nContent-Type: multipart/mixed; boundary="b"\r\n\r\n'
    parts = [b"\r\nIs this spam?", *(b"Content-Type: message/rfc822\r\n\r\n" + message for message in messages)]
    return head + b"".join(b"--b\r\n" + part + b"\r\n" for part in parts) + b"--b--\r\n"


def test_a_report_mailbox_learns_the_attached_messages_and_not_the_cover_note(user, learn, caplog):
    site = learn(user.block(spam_report_folders=["INBOX"], ham_report_folders=["Good"])).settle()
    user.dovecot.deliver(stamped(forward(stamped(spam(1), "ham"), spam(2), subject="spam"), "ham"), user.name)
    user.dovecot.deliver(forward(), user.name)
    user.has(forward(stamped(ham(), "spam")), "Good")
    user.has(spam(3), "Junk")
    assert site.taught(spam(1), spam(2), ham()) == [SPAM, SPAM, HAM]
    assert len(site.lessons()) == 3
    assert "forwarded inline" in caplog.text


def test_spam_dragged_to_a_report_folder_is_learned_itself_whatever_it_has_attached(user, learn):
    bounce = forward(ham(2), subject="Undelivered").replace(b"mixed;", b"report; report-type=delivery-status;")
    messages = [user.has(each, "Reports") for each in (stamped(forward(ham(1), subject="invoice"), "ham"), bounce)]
    site = learn(user.block(spam_report_folders=["reports"]))
    assert site.taught(*messages, ham(1), ham(2)) == [SPAM, SPAM, None, None]


PUBLIC = """
namespace {
  type = public
  prefix = Public/
  separator = /
  location = maildir:$FOLDER/mail/public
}
"""


def test_a_shared_report_folder_is_read_once_and_other_shared_mail_is_not_kept_ham(learn):
    with Dovecot(namespace="separator = /", settings=PUBLIC) as dovecot:
        alice = User(dovecot, "alice")
        reported, team = alice.has(spam(), "Public/Bad"), alice.has(ham(1), "Public/Team", [SEEN], 9)
        rescued, passed_on = (alice.has(stamped(each, "spam"), "Junk") for each in (ham(2), spam(2)))
        site = learn(dovecot.master_block(accounts=["alice", "bob"], spam_report_folders=["Public/Bad"])).settle()
        alice.moves(rescued, "Junk", "Public/Team")
        alice.moves(passed_on, "Junk", "Public/Bad")
        assert site.taught(reported, team, rescued, passed_on) == [SPAM, None, HAM, SPAM]
        assert [vote.account for vote in site.lessons()[digest(reported)].votes] == ["master"]


def test_a_server_with_no_extensions_a_prefix_and_german_names_is_polled(learn):
    folders = {"Unerwünscht": None, "Gelöschte Elemente": None}
    with Dovecot(folders=folders, namespace="prefix = INBOX.", settings="imap_capability = IMAP4rev1") as dovecot:
        alice = User(dovecot, "alice")
        junked, answered = alice.has(spam()), alice.has(ham())
        alice.client.create_folder('INBOX.a[b "c"')
        site = learn(alice.block()).settle()
        alice.moves(junked, "INBOX", "INBOX.Unerwünscht", "APPEND")
        alice.flags(answered, ANSWERED)
        kept = alice.has(ham(2), 'INBOX.a[b "c"', [SEEN], 9)
        wait_for(lambda: site.taught(junked, answered, kept) == [SPAM, KEPT, KEPT])
        alice.moves(junked, "INBOX.Unerwünscht", "INBOX.Gelöschte Elemente", "APPEND")
        assert site.taught(junked) == SPAM
