"""Cross-validates `spamd.bayes` on sentiment and on language identification, and prints a Markdown table."""

import argparse
import random
import re
import statistics
from pathlib import Path

from spamd.bayes import Binary, Multinomial
from spamd.features.negation import mark_negation

SHUFFLES = 5  # one split into folds is off by a few tenths of a point


def read_classes(folder):
    """[(text, label)] of a folder with one file a class, and one text a line."""
    lines = ((line, path.stem) for path in sorted(folder.glob("*.txt")) for line in path.read_bytes().splitlines())
    return [(line.decode(errors="replace").strip(), label) for line, label in lines if line.strip()]


def accuracy(kind, examples, folds, seed):
    """The percentage that is classified rightly, each fold by a model of the others."""
    examples = random.Random(seed).sample(examples, len(examples))
    right = 0
    for fold in range(folds):
        model = kind().learn_all(example for at, example in enumerate(examples) if at % folds != fold)
        right += sum(model.classify(tokens) == label for tokens, label in examples[fold::folds])
    return 100 * right / len(examples)


def words(text):
    return re.findall(r"[\w']+|[^\w\s]", text)


def negated_words(text):
    return words(mark_negation(text))


def grams(text):
    text = text.lower()
    return [text[at : at + n] for n in (1, 2, 3) for at in range(len(text) - n + 1)]


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.library", description=__doc__)
    parser.add_argument("texts", type=Path, help="holds sentiment/ and languages/, with one CLASS.txt for each class")
    folder = parser.parse_args().texts
    sentiment, languages = read_classes(folder / "sentiment"), read_classes(folder / "languages")
    if not (sentiment and languages):
        parser.error(f"{folder} has no sentiment/*.txt or no languages/*.txt")
    tongues = f"{len({label for _, label in languages})} languages"
    print("| Task | Model | Tokens | Folds | Right, mean (range) |\n|---|---|---|---|---|")
    for task, texts, kind, name, tokenize, folds, shuffles in [
        ("Sentiment", sentiment, Multinomial, "words", words, 10, SHUFFLES),
        ("Sentiment", sentiment, Binary, "words", words, 10, SHUFFLES),
        ("Sentiment", sentiment, Binary, "words, negation marked", negated_words, 10, SHUFFLES),
        (tongues, languages, Multinomial, "character 1- to 3-grams", grams, 3, 2),
    ]:
        examples = [(tokenize(text), label) for text, label in texts]
        runs = [accuracy(kind, examples, folds, seed) for seed in range(shuffles)]
        figure = f"{statistics.mean(runs):.1f}% ({min(runs):.1f}–{max(runs):.1f})"
        print(f"| {task} | `{kind.__name__}` | {name} | {folds} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
