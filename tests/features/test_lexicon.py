import pytest

from spamd.bayes.adaptive import contributions
from spamd.bayes.ledger import Ledger
from spamd.bayes.lesson import ADMIN, Rank, Report, Vote
from spamd.buckets import LEXICON_BUCKETS
from spamd.config.features import Features
from spamd.errors import UsageError
from spamd.features import Extractor
from spamd.features.lexicon import SHIPPED
from spamd.mail.reader import read


def hits(found):
    return {text.removeprefix("lexicon: ") for text in found["all"] if text.startswith("lexicon: ")}


def test_phrases_are_found_whatever_their_case_punctuation_or_disguise(features, mail):
    found = features(mail("Ten MILLION\r\n  d\u200bollars are yours.", subject="Urgent -- reply"))
    assert hits(found) == {"million dollars", "urgent reply"}


def test_a_phrase_is_whole_words_of_one_text(features, mail):
    assert not hits(features(mail("dollars, or a million dollarstores", "X-Note: next of kin", subject="A million")))


@pytest.mark.parametrize("negation", [False, True])
def test_every_shipped_phrase_is_found(mail, negation):
    extractor = Extractor(Features(negation=negation))
    for line in SHIPPED.read_text("utf-8").splitlines():
        if line and not line.startswith("#"):
            assert extractor.buckets(read(mail(f"Well: {line}."))).indices.min() < LEXICON_BUCKETS, line


@pytest.mark.parametrize(
    "saved",
    [
        "purple gnomes\n侏儒\n",
        "\ufeffpurple gnomes\r\n侏儒",
        "\n# ours\n\n  Purple \t GNOMES  \n\n侏儒\npurple gnomes\n",
        "purple\u00a0gnomes\r侏儒\r",
    ],
)
def test_the_admins_phrases_count_beside_the_shipped_ones(features, mail, tmp_path, saved):
    (path := tmp_path / "lexicon.txt").write_bytes(saved.encode())
    found = features(mail("Purple gnomes, 卖侏儒了, for a million dollars."), lexicon_file=path)
    assert hits(found) == {"purple gnomes", "侏儒", "million dollars"}


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (None, "No such file"),
        ("gnomes".encode("utf-16"), "not UTF-8"),
        (b"gnomes\n---\n", r"txt:2: '---' holds no word"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, error):
    path = tmp_path / "lexicon.txt"
    if content:
        path.write_bytes(content)
    with pytest.raises(UsageError, match=error):
        Extractor(Features(lexicon_file=path))


def test_a_hit_is_evidence_before_any_lesson_and_learning_overrules_it(mail):
    extractor, ledger = Extractor(Features()), Ledger(1 << 20)
    probe = extractor.buckets(read(mail("A million dollars.")))
    is_hit = probe.indices < LEXICON_BUCKETS
    assert contributions(ledger.counts, probe)[is_hit].sum() > 0
    assert not contributions(ledger.counts, probe)[~is_hit].any()
    for number in range(10):
        for label, text in (("ham", f"Budget{number}: million dollars."), ("spam", f"Pills{number}, cheap.")):
            buckets = extractor.buckets(read(mail(text)))
            ledger.learn(Report(text.encode(), buckets, Vote(ADMIN, label, Rank.PERSON, number)))
    assert contributions(ledger.counts, probe)[is_hit].sum() < 0
