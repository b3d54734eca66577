"""`spamd evaluate`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from spamd import mailboxes
from spamd.bayes.lesson import LABELS, READY_LESSONS
from spamd.cli.options import config_of
from spamd.cli.output import Readable, counted, progress, say
from spamd.config import Config
from spamd.errors import SpamdError, UsageError
from spamd.evaluation.examples import Example, Reader, by_date
from spamd.evaluation.figures import Results, confusion, headline
from spamd.evaluation.methods import METHODS, make_method
from spamd.evaluation.report import page
from spamd.evaluation.trial import FEEDBACK, Result, run_trial


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Feedback: " + "; ".join(f"`{name}`: {meaning}" for name, meaning in FEEDBACK.items()) + "."
    add = parser.add_argument
    add("index", metavar="INDEX", nargs="?", help="a file with one `spam PATH` or `ham PATH` a line, taken in order")
    for label in reversed(LABELS):
        meaning = f"in place of INDEX: mailboxes of {label}, taken in order of date"
        add(f"--{label}", metavar="PATH", nargs="+", action="extend", default=[], help=meaning)
    add("--method", type=str.lower, choices=METHODS, default=METHODS[0], help="default: adaptive, the filter's own")
    add("--feedback", type=str.lower, choices=FEEDBACK, default="full", help="what users teach; default: full")
    add("--negation", action=BooleanOptionalAction, help="mark words after a negation; default: as configured")
    add("--seed", metavar="N", type=int, default=0, help="for the random choices in learning; default: 0")
    add("--scores", metavar="FILE", help="write the label, log-odds and verdict of each message, with tabs between")
    add("--report", metavar="FILE.html", help="write a page with the ROC curve, score histogram and learning curve")


def run(arguments: Namespace) -> int:
    config = config_of(arguments)
    if arguments.negation is not None:
        config = replace(config, features=replace(config.features, negation=arguments.negation))
    examples = _examples(arguments, config)
    method = make_method(arguments.method, config, arguments.seed)
    with ExitStack() as files:
        scores, report = (_output(path, arguments, files) for path in (arguments.scores, arguments.report))
        trial = run_trial(examples, method, config, arguments.feedback, arguments.seed)
        results = Results.of(_noted(trial, scores) if scores else trial)
        for label in LABELS:
            if not len(results.only(label)):
                raise SpamdError(f"no {label} could be read, so there is nothing to compare; give mail of both kinds")
        tally = " and ".join(f"{len(results.only(label)):,} {label}" for label in LABELS)
        description = f"{tally}; {arguments.method} method, {arguments.feedback} feedback"
        print(_in_plain_words(results), description, _as_text(results, config), sep="\n\n")
        if report:
            report.write(page(results, config.policy, description))
            say(f"open {arguments.report} in a browser for the curves")
    return 0


def _examples(arguments: Namespace, config: Config) -> Iterable[Example]:
    if arguments.index and (arguments.spam or arguments.ham):
        raise UsageError("an INDEX has its own order; give either INDEX, or --spam PATH and --ham PATH")
    reader = Reader(config, repeats=arguments.method != "adaptive", dated=not arguments.index)
    if arguments.index:
        listed = mailboxes.read_index(Path(arguments.index))
        return _with_progress(Readable().labelled(reader, listed), "scoring", len(listed))
    if not (arguments.spam and arguments.ham):
        raise UsageError("mail of both kinds is needed; give INDEX, or both --spam PATH and --ham PATH")
    found = {label: mailboxes.find(getattr(arguments, label), label) for label in LABELS}
    labelled = ((label, source) for label, sources in found.items() for source in sources)
    return _with_progress(by_date(_with_progress(Readable().labelled(reader, labelled), "reading")), "scoring")


def _with_progress(examples: Iterable[Example], doing: str, total: int | None = None) -> Iterator[Example]:
    """The bar appears only once they are asked for."""
    yield from progress(examples, doing, total)


def _output(path: str | None, arguments: Namespace, files: ExitStack) -> TextIO | None:
    """Opened before the run, so that a wrong path costs no waiting."""
    if path is None:
        return None
    inputs = [given for given in (arguments.index, *arguments.spam, *arguments.ham) if given and given != "-"]
    if Path(path).exists() and any(map(Path(path).samefile, inputs)):
        raise UsageError(f"{path} is also an input, and would be overwritten; name another file")
    try:
        return files.enter_context(Path(path).open("w", encoding="utf-8"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}; name a file that this user may write") from None


def _noted(results: Iterable[Result], file: TextIO) -> Iterator[Result]:
    for result in results:
        file.write(f"{result.label}\t{result.log_odds!r}\t{result.verdict}\n")
        yield result


def _in_plain_words(results: Results) -> str:
    settled = results.settled()
    if not settled.has_both():
        return "That is too little mail of both kinds to say how much spam the filter would catch."
    caught, marked = (
        f"{settled.count(label, 'spam'):,} of {len(settled.only(label)):,} {noun} ({settled.rate(label, 'spam'):.2f}%)"
        for label, noun in zip(reversed(LABELS), ("spam", "good messages"), strict=True)
    )
    return f"After its first lessons, the filter would have caught {caught}, and marked {marked} as spam."


def _as_text(results: Results, config: Config) -> str:
    lines = [f"{name:<30}{value:>8}" for name, value in headline(results).items()]
    if settled := results.settled():
        lines += ["", f"Verdicts on the {counted(len(settled), 'message')} after the first tenth, and once ready:"]
        table = confusion(settled, config.policy.reject_score)
        lines += [f"{name:<4}" + "".join(f"{cell:>19}" for cell in cells) for name, *cells in table]
    else:
        lines += ["", f"The model never became ready, so it marked no spam: it needs {READY_LESSONS} of each kind."]
    return "\n".join(lines)
