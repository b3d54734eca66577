"""One run: each message is scored as the relay would, and then taught as some kind of user would."""

import random
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from spamd.bayes.adaptive import to_score
from spamd.bayes.ledger import wants_as_sample
from spamd.bayes.lesson import ADMIN, Label, Rank, Report, Vote
from spamd.config import Config
from spamd.evaluation.examples import Example
from spamd.evaluation.methods import Method
from spamd.filter import verdict
from spamd.filter.policy import label_of

HEAD_START = 1000  # messages that `spam-only` teaches in full, as a first `train` would
DELAY = 100  # messages that arrive before a `delayed` lesson does
NOISE = 0.03  # the share of `noisy` lessons that have the wrong label

FEEDBACK = {
    "full": "every message is taught at once",
    "errors": "only mistakes, unsure mail and mail before the model is ready are taught",
    "spam-only": f"after {HEAD_START:,} messages only missed spam is reported, and the relay takes its ham sample",
    "delayed": f"every message is taught {DELAY} messages later",
    "noisy": f"every message is taught, {NOISE:.0%} of them with the wrong label",
}


class Result(NamedTuple):
    label: Label  # the truth
    log_odds: float
    verdict: verdict.Label
    ready: bool


def judge(example: Example, method: Method, config: Config) -> Result:
    (label, reading), ready = example, method.ready
    if reading is None:
        return Result(label, 0.0, "unscanned", ready)
    log_odds = method.log_odds(reading.buckets)
    said = reading.ruling.label if reading.ruling else label_of(to_score(log_odds), ready, config.policy)
    return Result(label, log_odds, said, ready)


def run_trial(
    examples: Iterable[Example], method: Method, config: Config, feedback: str = "full", seed: int = 0
) -> Iterator[Result]:
    chance = random.Random(f"noise {seed}")
    waiting: deque[Report] = deque()
    for number, (label, reading) in enumerate(examples):
        yield (result := judge((label, reading), method, config))
        if reading is None or (reading.ruling and reading.ruling.rule == "gtube"):
            continue
        is_sampling = bool(config.learning.ham_sample_per_hour) and not reading.ruling
        for taught, rank in _lessons(feedback, number, result, is_sampling, chance):
            waiting.append(Report(reading.digest, reading.buckets, Vote(ADMIN, taught, rank, number)))
        while len(waiting) > (DELAY if feedback == "delayed" else 0):
            method.learn(waiting.popleft())


def _lessons(
    feedback: str, number: int, result: Result, is_sampling: bool, chance: random.Random
) -> Iterator[tuple[Label, Rank]]:
    label, is_right = result.label, result.ready and result.verdict == result.label
    if feedback == "spam-only" and number >= HEAD_START:
        if is_sampling and result.ready and result.verdict == "ham" and wants_as_sample(result.log_odds):
            yield "ham", Rank.SAMPLE
        if label == "spam" and not is_right:
            yield label, Rank.PERSON
    elif feedback == "noisy" and chance.random() < NOISE:
        yield "ham" if label == "spam" else "spam", Rank.PERSON
    elif feedback != "errors" or not is_right:
        yield label, Rank.PERSON
