"""The ways in which sites teach a filter, played out on a corpus with the filter's own code. Rates are in percent."""

import random
import re
from pathlib import Path

import numpy as np

from spamd.bayes.ledger import wants_as_sample
from spamd.bayes.lesson import ADMIN, LABELS, Rank, Report, Vote
from spamd.config import Config
from spamd.evaluation.examples import Reader
from spamd.evaluation.figures import Results
from spamd.evaluation.methods import make_method
from spamd.evaluation.trial import HEAD_START, judge, run_trial
from spamd.filter.bulk import map_sources
from spamd.mailboxes import read_index

CONFIG = Config(state_dir=Path())
CHANGED_WORDS = 0.1  # of a near-copy


class Corpus:
    def __init__(self, index, repeats=False):
        self.index, self.name = index, Path(index).absolute().parent.name
        self.reader, listed = Reader(CONFIG, repeats, dated=False), read_index(index)
        readings = map_sources(self.reader, (source for _, source in listed))
        self.examples, self.sources = [], {}
        for (label, _), (source, reading) in zip(listed, readings, strict=True):
            if not isinstance(reading, Exception):
                self.examples.append((label, reading))
                self.sources[reading.digest] = source

    def trial(self, feedback="full", seed=0, method="adaptive", config=CONFIG):
        return Results.of(run_trial(self.examples, make_method(method, config, seed), config, feedback, seed))

    def split(self):
        """Two thirds to learn from, and every third message to test on."""
        return [example for at, example in enumerate(self.examples) if at % 3 != 2], self.examples[2::3]


class Site:
    """A model that is taught as `train` and the IMAP learner teach it: a batch at a time."""

    def __init__(self, *batches):
        self.method = make_method("adaptive", CONFIG, 0)
        self.ledger, self._clock = self.method.ledger, 0
        for batch in batches:
            self.teach(batch)

    def teach(self, examples, account=ADMIN, label=None, rank=Rank.PERSON):
        self._clock += 1
        votes = {truth: Vote(account, label or truth, rank, self._clock) for truth in LABELS}
        self.ledger.learn_many(Report(reading.digest, reading.buckets, votes[truth]) for truth, reading in examples)

    def test(self, examples):
        return Results.of(judge(example, self.method, CONFIG) for example in examples)


def only(label, examples):
    return [example for example in examples if example[0] == label]


def sample(examples, seed, **counts):
    chance = random.Random(seed)
    chosen = [each for label, count in counts.items() for each in chance.sample(only(label, examples), count)]
    return chance.sample(chosen, len(chosen))


def batches(examples, size):
    return [examples[start : start + size] for start in range(0, len(examples), size)]


def mistakes(results):
    """Ham marked spam, and spam that was not."""
    return results.count("ham", "spam") + len(results.only("spam")) - results.count("spam", "spam")


def orders_of_training(corpus):
    lessons, test = corpus.split()
    spam, ham = only("spam", lessons), only("ham", lessons)
    ways = {"one command": [lessons], "the spam, then the ham": [spam, ham], "the ham, then the spam": [ham, spam]}
    return {name: Site(*commands).test(test) for name, commands in ways.items()}


def first_sync(corpus, seed=0):
    """300 spam and 700 ham, by `train` and as they come from one account's folders."""
    lessons, test = corpus.split()
    lessons = sample(lessons, seed, spam=300, ham=700)
    by_class = only("spam", lessons) + only("ham", lessons)
    results = {"`train`": Site(lessons).test(test)}
    for name, order, size in (("mixed", lessons, 10), ("mixed", lessons, 50), ("the spam first", by_class, 10)):
        site = Site()
        for batch in batches(order, size):
            site.teach(only("spam", batch), "user")
            site.teach(only("ham", batch), "user", rank=Rank.KEPT)
        results[f"batches of {size}, {name}"] = site.test(test)
    return results


def poisoning(corpus, batch_size, seed=0):
    """Ten honest accounts teach; one more then moves 500 good messages to Junk, and is forgotten."""
    lessons, test = corpus.split()
    ham = only("ham", lessons)
    poison = ham[:: -max(len(ham) // 500, 1)][:500]  # newest first, as a sync finds them
    digests = {reading.digest for _, reading in poison}
    honest, site = [example for example in lessons if example[1].digest not in digests], Site()
    for number, batch in enumerate(batches(sample(honest, seed, **{x: len(only(x, honest)) for x in LABELS}), 50)):
        site.teach(batch, f"user{number % 10}")
    results = {"before": site.test(test)}
    for batch in batches(poison, batch_size):
        site.teach(batch, "poisoner", "spam")
    results["poisoned"] = site.test(test)
    site.ledger.forget_account("poisoner")
    return results | {"forgotten": site.test(test), "`train` without them": Site(honest).test(test)}


def report_folder(corpus, account, reported):
    """After a first `train`, this share of the missed spam is reported by one account, and the relay samples ham."""
    site, chance, results = Site(corpus.examples[:HEAD_START]), random.Random(0), []
    for example in corpus.examples[HEAD_START:]:
        results.append(result := judge(example, site.method, CONFIG))
        if wants_as_sample(result.log_odds):
            site.teach([example], label="ham", rank=Rank.SAMPLE)
        if result.label == "spam" != result.verdict and chance.random() < reported:
            site.teach([example], account)
    return Results.of(results)


def near_copy(raw, chance):
    """The same message as its next recipient might get it: other numbers in the header, and some other words."""
    head, body = (*re.split(rb"(?=\n\r?\n)", raw, maxsplit=1), b"")[:2]
    lines = head.split(b"\n")
    renumbered = (re.sub(rb"[0-9]", lambda _: b"%d" % chance.randrange(10), line) for line in lines)
    head = b"\n".join(
        old if re.search(rb"(?i)charset|boundary|encoding|=\?", old) else new
        for old, new in zip(lines, renumbered, strict=True)
    )
    words = re.compile(rb"(?<= )[a-z]{2,}(?= )")
    return head + words.sub(lambda word: word[0][::-1] if chance.random() < CHANGED_WORDS else word[0], body)


def one_report(corpus, most=100):
    """For mail that was not marked, how a near-copy fares after one person has moved it to Junk."""
    lessons, test = corpus.split()
    site, chance = Site(lessons), random.Random(0)
    passed = [example for example in test if judge(example, site.method, CONFIG).verdict != "spam"]

    def after_report(example):
        reading = example[1]
        site.teach([example], "user", "spam")
        copy = corpus.reader(near_copy(corpus.sources[reading.digest].read(), chance))
        result = judge(("spam", copy), site.method, CONFIG)
        site.ledger.forget([reading.digest])
        return result

    kinds = {"missed spam": only("spam", passed), "mail that was surely ham": only("ham", passed)}
    return {name: Results.of(map(after_report, chance.sample(of, min(most, len(of))))) for name, of in kinds.items()}


def young_models(corpus, lessons_each, draws=20):
    """The results, together, of many models that have just so many lessons of each class."""
    lessons, test = corpus.split()
    sites = (Site(sample(lessons, draw, spam=lessons_each, ham=lessons_each)) for draw in range(draws))
    return together(site.test(random.Random(draw).sample(test, min(500, len(test)))) for draw, site in enumerate(sites))


def by_length(corpus, results):
    """A trial's settled results, in four groups by the number of features in a message."""
    sizes = np.array([len(reading.buckets.indices) for _, reading in corpus.examples])
    quarters = sizes.argsort(kind="stable").argsort() * 4 // len(sizes)
    return [results[results.is_settled() & (quarters == quarter)] for quarter in range(4)]


def together(many):
    return Results(np.concatenate([results.rows for results in many]))
