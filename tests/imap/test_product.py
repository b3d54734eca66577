"""`spamd serve` with Dovecot, as a site runs them."""

import json
import re
import signal
from collections import Counter

import pytest

from spamd.config.features import Features
from spamd.config.load import Sources, load
from spamd.features import Extractor
from spamd.mail.digest import digest
from spamd.mail.reader import read
from spamd.store.format import LESSONS
from tests.imap.site import lessons_in
from tests.support.dovecot import FILE_SPAM_IN_JUNK, Dovecot
from tests.support.postfix import Postfix
from tests.support.samples import ham, spam
from tests.support.system import read_index, wait_for


def lessons_of(spamd):
    return lessons_in(load(Sources(spamd.config), {}))


def has_synced(spamd):
    accounts = json.loads(spamd.get("/api/overview"))["stored"]["accounts"]
    return accounts and all(account["state"] in ("watching", "polling") for account in accounts)


def campaign(number):
    """Spam of a new kind, in the words and from the network of good mail. Copies differ a little."""
    text = (
        "Your parcel {0} is held at our depot.\r\nConfirm the customs fee at http://parcel.example/{0} by Friday.\r\n"
    )
    message = re.sub(rb"Message-ID: <\w+", b"Message-ID: <%d" % number, ham(999))
    return message + text.format(7000 + number).encode()


def test_one_move_to_junk_catches_the_next_copy_and_moving_back_takes_it_back(make_spamd):
    with Dovecot(sieve=FILE_SPAM_IN_JUNK) as dovecot:
        smtp = {"next_hop": f"lmtp://127.0.0.1:{dovecot.lmtp_port}"}
        spamd = make_spamd(smtp=smtp, imap=[dovecot.block("user")]).train().start()
        wait_for(lambda: has_synced(spamd))
        spamd.send(missed := campaign(1))
        dovecot.move(missed, "INBOX", "Junk", "user")
        wait_for(lambda: spamd.metric("spamd_lessons_total", label="spam", source="move"))
        assert spamd.scan("-", stdin=campaign(2))[0]["verdict"] == "spam"
        # The relay's copy of the model follows within a second.
        wait_for(lambda: spamd.send(campaign(2)) or len(dovecot.messages("user", "Junk")) == 2)

        assert "lesson label=spam source=move account=user" in spamd.log()
        assert re.search("user: watching, last lesson spam at", spamd.run("status").stdout)
        wait_for(lambda: json.loads(spamd.get("/api/overview"))["stored"]["accounts"][0]["last_label"] == "spam")
        assert spamd.metric("spamd_imap_accounts", state="watching") == spamd.metric("spamd_imap_connections") == 1
        assert spamd.metric("spamd_imap_last_lesson_timestamp_seconds") > 0
        assert spamd.metric("spamd_corrections_total", kind="missed_spam") == 1

        dovecot.move(missed, "Junk", "INBOX", "user")
        wait_for(lambda: spamd.metric("spamd_lessons_total", label="ham", source="move"))
        assert spamd.status()["lessons"] == {"ham": 61, "spam": 60}
        assert [vote.label for vote in lessons_of(spamd)[digest(missed)].votes] == ["ham"]

        dovecot.stop()
        wait_for(lambda: not spamd.metric("spamd_part_healthy", part="imap"))
        assert spamd.metric("spamd_imap_errors_total", kind="unreachable")
        assert f"IMAP server 127.0.0.1:{dovecot.port} is unreachable" in spamd.run("doctor", exit_code=1).stdout


def test_a_correction_of_a_sure_verdict_stands_against_the_relays_own_sample(user, make_spamd):
    smtp = {"next_hop": f"lmtp://127.0.0.1:{user.dovecot.lmtp_port}"}
    learning = {"ham_sample_interval": 0.1, "ham_sample_per_hour": 10**6}
    spamd = make_spamd(smtp=smtp, learning=learning, imap=[user.block()]).train().start()

    def label_of(message):
        lesson = lessons_of(spamd).get(digest(message))
        return lesson and lesson.label

    spamd.send(sure := ham(500), recipients=[f"{user.name}@example.org"])
    wait_for(lambda: label_of(sure) == "ham")
    user.moves(sure, "INBOX", "Junk")
    wait_for(lambda: label_of(sure) == "spam")
    spamd.send(sure, recipients=[f"{user.name}@example.org"])
    # The correction lifts all this look-alike mail out of the sample's reach; a twin brings one message back into it.
    spamd.run("train", "--ham", "-", stdin=b"Message-ID: <twin>\r\n" + (later := ham(501)))
    wait_for(lambda: spamd.send(later, recipients=[f"{user.name}@example.org"]) or label_of(later))
    assert label_of(sure) == "spam"


AWKWARD = [
    b"Return-Path: <bounce@example.net>\r\nBcc: x@example.net\r\nContent-Length: 7\r\n" + ham(1),
    ham(2).replace(b"Subject:", b"Subject :") + b"a NUL \0 and \xe9ight bits\r\n",
    ham(3) + b"long " * 1000 + b"\r\n" + b"much more text\r\n" * 100_000,
]


def differing_after_queue(make_spamd, messages):
    """The copies in the mailbox that have other features, or another digest, than the relay saw.

    A model that takes them all for ham makes the relay keep what it saw, as its own sample.
    """
    with Dovecot() as dovecot:
        postfix = Postfix(delivery=f"lmtp:inet:127.0.0.1:{dovecot.lmtp_port}")
        learning = {"ham_sample_interval": 0.2, "ham_sample_per_hour": 10**8}
        spamd = make_spamd(smtp={"next_hop": f"smtp://127.0.0.1:{postfix.return_port}"}, learning=learning)
        twins = [b"Message-ID: <twin>\r\n" + message for message in (*messages, *map(ham, range(100, 130)))]
        junk = spamd.write("spam", map(spam, range(30)))
        spamd.run("train", "--ham", spamd.write("ham", twins), "--spam", junk)
        trained = lessons_of(spamd).keys()
        with postfix.wire("after-queue", spamd.port), spamd, postfix.client() as client:
            for message in messages:
                client.sendmail("sender@example.net", ["alice@example.org"], re.sub(rb"\r?\n", b"\r\n", message))
            wait_for(lambda: not postfix.queued(), 120)
            wait_for(lambda: len(lessons_of(spamd)) == len(trained) + len(messages))
        copies = dovecot.messages().values()
    seen, extractor = lessons_of(spamd), Extractor(Features())
    assert len(copies) == len(messages) and all(b"with LMTP" in copy for copy in copies)

    def is_same(copy):
        lesson, buckets = seen.get(digest(copy)), extractor.buckets(read(copy))
        return lesson and (lesson.buckets.indices.tolist(), lesson.buckets.sizes) == (
            buckets.indices.tolist(),
            buckets.sizes,
        )

    return [copy[:3000] for copy in copies if not is_same(copy)]


def test_the_copy_in_the_mailbox_has_the_features_that_the_relay_saw(make_spamd):
    assert not differing_after_queue(make_spamd, [ham(0), *AWKWARD])


@pytest.mark.corpora
def test_and_so_has_real_mail(make_spamd, corpus):
    messages = {digest(raw := path.read_bytes()): raw for _, path in read_index(corpus("spamassassin"))[::30]}
    assert not differing_after_queue(make_spamd, list(messages.values()))


def flags_in(user):
    found = {}
    for folder in ("INBOX", "Junk"):
        user.client.select_folder(folder, readonly=True)
        found[folder] = user.client.get_flags(user.client.search())
    return found


def test_a_kill_in_mid_sync_loses_no_lesson_doubles_none_and_changes_no_flag(user, make_spamd, redis_server):
    junk, good = [*map(spam, range(250))], [*map(ham, range(450))]
    user.dovecot.fill(user.name, "Junk", junk)
    user.dovecot.fill(user.name, "INBOX", good, "S", 9)
    user.dovecot.fill(user.name, "INBOX", map(ham, range(900, 950)))
    before = flags_in(user)
    spamd = make_spamd(redis={"url": redis_server.url}, imap=[user.block()]).start(wait=False)
    wait_for(lambda: redis_server.client.hlen(LESSONS), 60)
    spamd.process.send_signal(signal.SIGKILL)
    spamd.process.wait()
    assert 0 < redis_server.client.hlen(LESSONS) < 700
    spamd.start()
    wait_for(lambda: has_synced(spamd), 120)
    lessons = lessons_of(spamd)
    expected = {digest(message): [label] for label, group in (("spam", junk), ("ham", good)) for message in group}
    assert {key: [vote.label for vote in lesson.votes] for key, lesson in lessons.items()} == expected
    assert flags_in(user) == before
    assert "700 lessons of" in spamd.run("forget", "--account", user.name.upper()).stdout


def split(folder):
    """({label: messages to learn from}, {label: messages to judge by}), every third being one of the latter."""
    parts = ({"ham": [], "spam": []}, {"ham": [], "spam": []})
    for number, (label, path) in enumerate(read_index(folder)):
        parts[number % 3 == 0][label].append(path.read_bytes())
    return parts


def errors(spamd, held_out):
    """(% of ham marked spam, % of spam missed, their number)"""
    ham_verdicts, spam_verdicts = (
        [found["verdict"] == "spam" for found in spamd.scan(spamd.write(f"test-{label}", held_out[label]))]
        for label in ("ham", "spam")
    )
    flagged, missed = sum(ham_verdicts), spam_verdicts.count(False)
    result = (100 * flagged / len(ham_verdicts), 100 * missed / len(spam_verdicts), flagged + missed)
    print("ham marked spam {:.2f}%, spam missed {:.2f}%, {} mistakes".format(*result))
    return result


def spread(messages, count):
    return [messages[number * len(messages) // count] for number in range(count)]


@pytest.mark.corpora
def test_a_first_sync_is_as_accurate_as_train(user, make_spamd, corpus):
    known, held_out = split(corpus("spamassassin"))
    junk, good = spread(known["spam"], 300), spread(known["ham"], 700)
    user.dovecot.fill(user.name, "Junk", junk, days_old=9)
    user.dovecot.fill(user.name, "INBOX", good, "S", 9)
    synced, trained = make_spamd(imap=[user.block()]).start(), make_spamd()
    wait_for(lambda: has_synced(synced), 120)
    trained.run("train", "--spam", trained.write("spam", junk), "--ham", trained.write("ham", good))
    print(synced.status()["lessons"], trained.status()["lessons"])
    assert errors(synced, held_out)[2] <= 1.5 * errors(trained, held_out)[2]


@pytest.mark.corpora
def test_good_mail_is_not_flagged_where_users_only_ever_report_spam(make_spamd, corpus):
    stream = [(label, path.read_bytes()) for label, path in read_index(corpus("spamassassin"))]
    with Dovecot(sieve=FILE_SPAM_IN_JUNK) as dovecot, dovecot.client() as client:
        smtp = {"next_hop": f"lmtp://127.0.0.1:{dovecot.lmtp_port}"}
        learning = {"ham_sample_interval": 0.2, "ham_sample_per_hour": 10**6}
        spamd = make_spamd(smtp=smtp, learning=learning, imap=[dovecot.block()])
        folders = [
            spamd.write(kind, (raw for label, raw in stream[:1000] if label == kind)) for kind in ("ham", "spam")
        ]
        spamd.run("train", "--ham", folders[0], "--spam", folders[1])
        spamd.start()
        client.select_folder("INBOX")
        outcomes, last = Counter(), 0
        for label, raw in stream[1000::3]:
            spamd.send(re.sub(rb"\r?\n", b"\r\n", raw), recipients=["alice@example.org"])
            client.noop()
            arrived = [uid for uid in client.search(f"UID {last + 1}:*") if uid > last]
            last = max([last, *arrived])
            outcomes[label, "inbox" if arrived else "junk"] += 1
            if arrived and label == "spam":
                client.move(arrived, "Junk")
    print(outcomes)
    assert outcomes["ham", "junk"] <= 0.005 * outcomes["ham", "inbox"]
    assert outcomes["spam", "junk"] > 2 * outcomes["spam", "inbox"]


@pytest.mark.corpora
def test_an_account_that_junks_good_mail_does_little_harm_and_is_forgotten(dovecot, make_user, make_spamd, corpus):
    known, held_out = split(corpus("spamassassin"))
    *honest, spoiler = users = [make_user() for _ in range(11)]
    spoiled = known["ham"][::5][:500]
    good = [message for message in known["ham"] if message not in spoiled]
    for number, each in enumerate(honest):
        dovecot.fill(each.name, "Junk", known["spam"][number::10], days_old=9)
        dovecot.fill(each.name, "INBOX", good[number::10], "S", 9)
    spamd = make_spamd(imap=[dovecot.master_block(accounts=[each.name for each in users], poll_interval=1)]).start()
    wait_for(lambda: has_synced(spamd), 200)
    clean, rows = errors(spamd, held_out), len(lessons_of(spamd))
    dovecot.fill(spoiler.name, "Junk", spoiled)
    wait_for(lambda: spamd.metric("spamd_model_lessons") >= rows + len(set(map(digest, spoiled))), 120)
    harmed = errors(spamd, held_out)
    spamd.run("forget", "--account", spoiler.name)
    cured = errors(spamd, held_out)
    assert len(lessons_of(spamd)) == rows
    assert harmed[0] - clean[0] <= 0.5
    # Forgetting ends with a rebuild, which can leave the model better than it was.
    assert cured[0] - clean[0] <= 1 and cured[1] - clean[1] <= 1
