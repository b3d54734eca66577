"""The commands: wall time on many messages, from a cold start, and as the input grows."""

import statistics
import sys
from functools import partial
from pathlib import Path

from bench.speed.meter import in_turn, row, seconds_and_memory, wall_seconds
from tests.support.system import need

MESSAGES = 6000
SPAMD = Path(sys.executable).with_name("spamd")


def bulk(site):
    """`serve` is not running, so spamd's time includes starting and stopping its Redis."""
    index, bogofilter = site.write_index(site.variants(MESSAGES)), need("bogofilter")
    names = {label: "".join(f"{path}\n" for path in index.parent.glob(f"{label}/*")) for label in ("ham", "spam")}
    newest = {}

    def train():
        newest["spamd"] = site.new_folder()
        return wall_seconds(SPAMD, "train", "--state-dir", newest["spamd"], "--index", index)

    def bogofilter_train():
        newest["bogofilter"] = site.new_folder()
        command = [bogofilter, "-C", "-d", newest["bogofilter"], "-b"]
        return sum(
            wall_seconds(*command, flag, stdin=names[label].encode()) for label, flag in (("ham", "-n"), ("spam", "-s"))
        )

    figures = in_turn(min(site.rounds, 3), ours=train, theirs=bogofilter_train)
    row(f"`train`, {MESSAGES:,} messages", figures["ours"], "`bogofilter -b`", figures["theirs"], "s", at_most=3)
    classify = [bogofilter, "-C", "-d", newest["bogofilter"], "-T", "-b"]
    figures = in_turn(
        site.rounds,
        ours=partial(
            wall_seconds, SPAMD, "scan", "--state-dir", newest["spamd"], *(index.parent / name for name in names)
        ),
        theirs=partial(wall_seconds, *classify, stdin="".join(names.values()).encode(), exit_codes=(0, 1, 2)),
    )
    row(f"`scan`, {MESSAGES:,} messages", figures["ours"], "`bogofilter -b`", figures["theirs"], "s", at_most=1)


def cold(site):
    running, stopped = site.ready_spamd(), site.ready_spamd()
    stopped.stop()
    message = running.write("one", [site.unseen[0].raw]) / "00000.eml"
    commands = {
        "`scan` of one message, beside `serve`": ([SPAMD, "scan", "--config", running.config, message], 1.5),
        "The same, starting and stopping Redis": ([SPAMD, "scan", "--config", stopped.config, message], 1.5),
        "`--help`": ([SPAMD, "--help"], 0.5),
    }

    def typical(command):
        return lambda: statistics.median(wall_seconds(*command) for _ in range(5))

    ours = {name: typical(command) for name, (command, _) in commands.items()}
    figures = in_turn(site.rounds, bare=typical([sys.executable, "-c", "import numpy, redis"]), **ours)
    for name, (_, target) in commands.items():
        row(name, figures[name], "`import numpy, redis`", figures["bare"], "ms", at_most=target)
    running.stop()


def growth(site):
    indexes = [site.write_index(site.variants(number)) for number in (MESSAGES, 10 * MESSAGES)]
    for name, flags in (("train", ["--index"]), ("evaluate", [])):
        few, many = (
            seconds_and_memory(SPAMD, name, "--state-dir", site.new_folder(), *flags, each) for each in indexes
        )
        for at, (what, unit) in enumerate((("time", "s"), ("peak memory", "MB"))):
            row(f"`{name}`, {10 * MESSAGES:,} messages: {what}", [many[at]], f"{MESSAGES:,}", [few[at]], unit)
