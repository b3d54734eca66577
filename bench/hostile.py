"""The CPU that hostile messages take to read, hash, digest and stamp, at sizes up to the relay's limit.

    python -m bench.hostile [NAME...] [--sizes MB...]

Each message is mapped from a file, as the relay has it. The exit status is 1 if one step takes more than 50 ms, or if
ten times the size takes more than ten times the time, beyond a fifth allowed for noise.
"""

import argparse
import mmap
import sys
import tempfile
import time

from spamd.config.features import Features
from spamd.features import Extractor
from spamd.mail import charsets, css, mime, tags, text
from spamd.mail.digest import digest
from spamd.mail.reader import ARRIVING, read
from spamd.mail.stamp import stamp
from tests.support.hostile import HOSTILE

MOST_MS = 50
NOISE = 1.2
NOISE_MS = 1  # below it, a ratio of times says nothing
buckets = Extractor(Features()).buckets
STEPS = {
    "on the wire": lambda raw: (buckets(read(raw, ARRIVING)), stamp(raw, b"X-Spam-Flag: YES\r\n")),
    "stored": lambda raw: buckets(read(raw)),
    "digest": digest,
}


def forget_earlier_mail():
    for module in (charsets, css, mime, tags, text):
        for function in vars(module).values():
            if hasattr(function, "cache_clear"):
                function.cache_clear()


def milliseconds(step, file, rounds):
    """The best of several rounds, each on a new mapping and with empty caches, as a message never seen before."""
    times = []
    for _ in range(rounds):
        forget_earlier_mail()
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as raw:
            started = time.thread_time()
            step(raw)
            times.append(time.thread_time() - started)
    return min(times) * 1000


def slowest_step(message, rounds):
    with tempfile.TemporaryFile() as file:
        file.write(message)
        file.flush()
        return max((milliseconds(step, file, rounds), name) for name, step in STEPS.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", metavar="NAME", nargs="*", help="only the messages with this in their name")
    parser.add_argument("--sizes", metavar="MB", nargs="+", type=float, default=[0.1, 1, 10, 150])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    sizes, failures = sorted(arguments.sizes), 0
    print(f"{'ms of the slowest step':<34}", *(f"{size:>7g} MB" for size in sizes), " slowest")
    for name, make in HOSTILE.items():
        if arguments.names and not any(word in name for word in arguments.names):
            continue
        results = [slowest_step(make(int(size * 1e6)), arguments.rounds) for size in sizes]
        times = [ms for ms, _ in results]
        growth = zip(sizes, times, sizes[1:], times[1:], strict=False)
        faults = ["too slow"] * (max(times) > MOST_MS)
        faults += ["grows faster than its size"] * any(
            b > NOISE * max(a, NOISE_MS) * large / small for small, a, large, b in growth
        )
        failures += bool(faults)
        print(f"{name:<34}", *(f"{ms:10.1f}" for ms in times), "", max(results)[1], *faults, flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
