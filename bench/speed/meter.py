"""Measuring: the CPU of whole process trees, contestants in turn, and the rows that come of it."""

import statistics
import subprocess
import sys
import time
from contextlib import suppress

import psutil

HEADER = "| Interface | spamd | Against | Ratio (range) | Target |\n|---|---|---|---|---|"
_UNITS = {"µs": 1e6, "ms": 1e3, "s": 1, "MB": 2**-20, "/s": 1}


def tree(pids):
    return [each for process in map(psutil.Process, pids) for each in (process, *process.children(recursive=True))]


def cpu_seconds(pids):
    """User and system time of these processes and all below them, living or waited for."""
    total = 0.0
    for process in tree(pids):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def cpu_a_message(pids, send, messages):
    before = cpu_seconds(pids)
    send(messages)
    return (cpu_seconds(pids) - before) / len(messages)


def wall_seconds(*command, stdin=b"", exit_codes=(0,)):
    started = time.perf_counter()
    done = subprocess.run(command, input=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert done.returncode in exit_codes, done.stderr
    return time.perf_counter() - started


def seconds_and_memory(*command):
    """With the peak of its largest process. A child inherits its parent's peak, so a small parent goes between."""
    between = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    started = time.perf_counter()
    kilobytes = int(subprocess.check_output([sys.executable, "-c", between, *command]))
    return time.perf_counter() - started, kilobytes * 1024


def in_turn(rounds, **contestants):
    """{name: its figure in each round}, after a round to warm up. The order is reversed each time."""
    figures, order = {name: [] for name in contestants}, list(contestants)
    for _ in range(rounds + 1):
        for name in order:
            figures[name].append(contestants[name]())
        order.reverse()
    return {name: values[1:] for name, values in figures.items()}


def shown(values, unit):
    value = statistics.median(values) * _UNITS[unit]
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def row(interface, ours, peer, theirs, unit, *, at_least=None, at_most=None):
    """Prints one row. With `at_least` the ratio is theirs to ours, as in "5× less"; otherwise ours to theirs."""
    ratios = sorted(b / a if at_least else a / b for a, b in zip(ours, theirs, strict=True))
    ratio, less = statistics.median(ratios), " less" if at_least else ""
    spread = f" ({ratios[0]:.2f}–{ratios[-1]:.2f})" if len(ratios) > 1 else ""
    target = f"≥ {at_least}× less" if at_least else f"≤ {at_most}×" if at_most else ""
    missed = ": **missed**" if (at_least and ratio < at_least) or (at_most and ratio > at_most) else ""
    cells = [interface, shown(ours, unit), f"{peer}: {shown(theirs, unit)}", f"{ratio:.2f}×{less}{spread}"]
    print(f"| {' | '.join(cells)} | {target}{missed} |", flush=True)
