"""Prints what each kind of feature is worth: (1-ROCA)% with full feedback, when that kind alone is left out."""

import argparse
import re
import statistics
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.accuracy import table
from bench.accuracy_cases import CONFIG
from spamd.buckets import FIRST_SIGNAL_BUCKET, LEXICON_BUCKETS, Buckets
from spamd.evaluation.examples import Reading
from spamd.evaluation.figures import Results
from spamd.evaluation.methods import make_method
from spamd.evaluation.trial import run_trial
from spamd.features import FIELDS, Extractor
from spamd.mail.digest import digest
from spamd.mail.reader import read
from spamd.mailboxes import read_index

_PAIR = re.compile(r"\S \S|.[$!%]|[$!%].|[\u3040-\u9fff].|.[\u3040-\u9fff]")


class Sample:
    """One message's features, and which of them are of each kind."""

    def __init__(self, raw, extractor):
        message = read(raw)
        self.digest, self.buckets, texts = digest(raw), extractor.buckets(message), extractor.describe(message)
        indices, self._fields = self.buckets.indices, np.arange(len(FIELDS), dtype=np.uint8).repeat(self.buckets.sizes)
        in_text = self._within("subject", "body", "ending") & (indices < FIRST_SIGNAL_BUCKET)
        is_gram = np.array([text.startswith('"') for text in texts])
        kinds = {
            "pairs of words in subject and text": in_text & ~is_gram & [bool(_PAIR.search(text)) for text in texts],
            "the subject's 4-grams": in_text & is_gram,
            "the lexicon": indices < LEXICON_BUCKETS,
            "named signals": indices >= FIRST_SIGNAL_BUCKET,
        }
        self._kinds = {kind: np.packbits(mask) for kind, mask in kinds.items()}

    def _within(self, *fields):
        return np.isin(self._fields, [FIELDS.index(field) for field in fields])

    def kinds(self):
        return [*FIELDS, *self._kinds]

    def without(self, kind):
        if kind is None:
            return self.buckets
        kept = ~self._within(kind) if kind in FIELDS else np.unpackbits(self._kinds[kind], count=len(self._fields)) == 0
        sizes = np.bincount(self._fields[kept], minlength=len(FIELDS))
        return Buckets(self.buckets.indices[kept], tuple(sizes.tolist()))


def samples_of(listed, negation=False):
    extractor = Extractor(replace(CONFIG.features, negation=negation))
    return [(label, Sample(source.read(), extractor)) for label, source in listed]


def area(samples, seeds, kind=None):
    examples = [(label, Reading(each.digest, each.without(kind), None, None)) for label, each in samples]
    size = sum(len(reading.buckets.indices) for _, reading in examples)
    if kind and size == sum(len(each.buckets.indices) for _, each in samples):
        return "–"
    trials = (run_trial(examples, make_method("adaptive", CONFIG, seed), CONFIG, seed=seed) for seed in range(seeds))
    return f"{statistics.mean(Results.of(trial).roc_area_above() for trial in trials):.4f}"


def column(index, first, seeds):
    listed = read_index(index)[:first]
    samples = samples_of(listed)
    figures = {"All features": area(samples, seeds)}
    for kind in samples[0][1].kinds():
        figures[f"Without `{kind}`" if kind in FIELDS else f"Without {kind}"] = area(samples, seeds, kind)
    return figures | {"With negation marked": area(samples_of(listed, negation=True), seeds)}


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.ablation", description=__doc__)
    parser.add_argument("indexes", metavar="INDEX", type=Path, nargs="+", help="a corpus in the TREC format")
    parser.add_argument("--first", type=int, metavar="N", help="read only so many messages of each")
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="take the mean of so many runs")
    arguments = parser.parse_args()
    columns = [column(index, arguments.first, arguments.seeds) for index in arguments.indexes]
    names = [index.absolute().parent.name for index in arguments.indexes]
    table("(1-ROCA)%", ["", *names], [(row, *(each[row] for each in columns)) for row in columns[0]])


if __name__ == "__main__":
    main()
