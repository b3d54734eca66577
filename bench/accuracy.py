"""Prints the tables of docs/accuracy.md: spamd beside other filters, and under each way of teaching it."""

import argparse
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench import accuracy_cases as cases
from bench import accuracy_peers as peers
from bench.accuracy_cases import CONFIG, Corpus, together
from spamd.bayes.lesson import ADMIN
from spamd.evaluation.figures import roc_area_above, spam_missed
from spamd.evaluation.trial import FEEDBACK
from spamd.mailboxes import read_index

SEEDS = range(3)
RATES = ("Ham marked spam", "Spam marked spam")


def table(title, heading, rows):
    print(f"\n### {title}\n")
    for row in (heading, ["---"] * len(heading), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)


def rates(results):
    return f"{results.rate('ham', 'spam'):.2f}%", f"{results.rate('spam', 'spam'):.1f}%"


def mean_area(trials):
    return f"{statistics.mean(trial.roc_area_above() for trial in trials):.4f}"


def beside_peers(corpora, trials, kept):
    def classes(results):
        return results.scores("ham"), results.scores("spam")

    runs = {"spamd": [[classes(trial) for trial in trials[corpus]] for corpus in corpora]}
    for corpus in corpora:
        is_spam = np.array([label == "spam" for label, _ in read_index(corpus.index)])
        for peer in peers.PEERS:
            scores = np.array(peers.scores(peer, corpus.index, kept / f"{corpus.name}.{peer}"))
            runs.setdefault(peer, []).append([(scores[~is_spam], scores[is_spam])])
        with_repeats = Corpus(corpus.index, repeats=True)
        for method in ("multinomial", "binary"):
            runs.setdefault(f"`--method {method}`", []).append([classes(with_repeats.trial(method=method))])
    for title, figure, form in (
        ("(1-ROCA)%", roc_area_above, "{:.4f}"),
        ("Spam missed at 0.1% of ham lost", lambda ham, spam: spam_missed(ham, spam, 0.1), "{:.1f}%"),
    ):
        means = {name: [statistics.mean(figure(*run) for run in each) for each in of] for name, of in runs.items()}
        rows = [(name, *map(form.format, figures)) for name, figures in means.items()]
        table(title, ["", *(corpus.name for corpus in corpora)], rows)


def thresholds(corpora, trials):
    def refused(results, label):
        return np.mean(results.scores(label) >= CONFIG.policy.reject_score)

    settled = {corpus.name: together(trial.settled() for trial in trials[corpus]) for corpus in corpora}
    rows = [
        (
            name,
            *rates(of),
            f"{of.rate('ham', 'unsure'):.2f}%",
            f"{refused(of, 'ham'):.3%}",
            f"{refused(of, 'spam'):.1%}",
        )
        for name, of in (settled | {"all": together(settled.values())}).items()
    ]
    table("At the default thresholds", ["", *RATES, "Ham unsure", "Ham rejected", "Spam rejected"], rows)
    quarters = zip(*(cases.by_length(corpus, trial) for corpus in corpora for trial in trials[corpus]), strict=True)
    rows = [
        (name, *rates(of), *(f"{np.median(of.scores(label)):.1f}" for label in ("ham", "spam")))
        for name, of in zip(("shortest", "second", "third", "longest"), map(together, quarters), strict=True)
    ]
    table("By length", ["Quarter of each corpus", *RATES, "Median score of ham", "Of spam"], rows)


def readiness(corpora):
    rows = [(each, *(" / ".join(rates(cases.young_models(c, each))) for c in corpora)) for each in (25, 50, 200)]
    table("A young model: ham / spam marked spam", ["Lessons of each", *(corpus.name for corpus in corpora)], rows)


def feedback(corpus):
    rows = []
    for name in FEEDBACK:
        trials = [corpus.trial(name, seed) for seed in SEEDS]
        rows.append((f"`{name}`", mean_area(trials), *rates(together(trial.settled() for trial in trials))))
    table(f"Feedback, on {corpus.name}", ["`--feedback`", "(1-ROCA)%", *RATES], rows)


def teaching(corpus):
    def show(title, results):
        rows = [(name, mean_area([of]), *rates(of), cases.mistakes(of)) for name, of in results.items()]
        table(f"{title}, on {corpus.name}", ["", "(1-ROCA)%", *RATES, "Mistakes"], rows)

    show("The order of training", cases.orders_of_training(corpus))
    show("A first sync", cases.first_sync(corpus))
    poisoned = {size: cases.poisoning(corpus, size) for size in (1, 500)}
    show("Poisoning", {f"{n} at a time, {when}": of for n, results in poisoned.items() for when, of in results.items()})
    reporters = {
        "the admin, all": (ADMIN, 1),
        "one folder, all": ("folder", 1),
        "one folder, a third": ("folder", 1 / 3),
    }
    show("Who reports missed spam", {name: cases.report_folder(corpus, *who) for name, who in reporters.items()})
    rows = [(name, len(of), of.count("spam", "spam")) for name, of in cases.one_report(corpus).items()]
    table(f"One report, on {corpus.name}", ["Reported", "Messages", "Near-copies marked spam"], rows)


def eviction(corpus):
    rows = []
    for megabytes in (32, 8, 2):
        config = replace(CONFIG, learning=replace(CONFIG.learning, ledger_size=megabytes << 20))
        trial = corpus.trial(config=config)
        rows.append((f"{megabytes} MB", mean_area([trial]), *rates(trial.settled())))
    table(f"A full ledger, on {corpus.name}", ["`learning.ledger_size`", "(1-ROCA)%", *RATES], rows)


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy", description=__doc__)
    parser.add_argument("indexes", metavar="INDEX", nargs="+", help="corpora; the first is taught in every way")
    parser.add_argument("--keep", metavar="DIR", type=Path, help="where the peers' scores are kept between runs")
    arguments = parser.parse_args()
    corpora = [Corpus(index) for index in arguments.indexes]
    trials = {corpus: [corpus.trial(seed=seed) for seed in SEEDS] for corpus in corpora}
    thresholds(corpora, trials)
    readiness(corpora)
    feedback(corpora[0])
    teaching(corpora[0])
    eviction(max(corpora, key=lambda corpus: len(corpus.examples)))
    with tempfile.TemporaryDirectory() as folder:
        kept = arguments.keep or Path(folder)
        kept.mkdir(parents=True, exist_ok=True)
        beside_peers(corpora, trials, kept)


if __name__ == "__main__":
    main()
