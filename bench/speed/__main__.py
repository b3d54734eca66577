"""Runs the parts that are asked for, and prints their rows as one Markdown table."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from bench.speed import commands, doors, footprint
from bench.speed.meter import HEADER
from bench.speed.site import Site

PEERS = ("bogofilter", "postfix", "rspamd")  # each is the name of a Debian package, and of a program in it
PARTS = {
    part.__name__: part
    for part in (
        *(doors.cpu, doors.milter, doors.modern, doors.delay, doors.throughput, doors.dashboard),
        *(commands.bulk, commands.cold, commands.growth),
        *(footprint.worker, footprint.store, footprint.capacity),
    )
}


def install_peers():
    missing = [name for name in PEERS if not shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")]
    install = ["apt-get", "install", "-y", "--no-install-recommends", *missing]
    if missing and (os.geteuid() != 0 or not shutil.which("apt-get")):
        sys.exit(f"the peers are not all installed; run: sudo {' '.join(install)}")
    if missing:
        print(f"Installing the peers with: {' '.join(install)}", file=sys.stderr)
        for step in (["apt-get", "update"], install):
            subprocess.run(step, check=True, stdout=sys.stderr, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})


def main():
    parser = argparse.ArgumentParser(prog="make bench ARGS=...", description=__doc__)
    parser.add_argument("index", type=Path, help="a corpus, as a file with one `spam PATH` or `ham PATH` a line")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    install_peers()
    with tempfile.TemporaryDirectory() as folder, Site(arguments.index, Path(folder), arguments.rounds) as site:
        print(HEADER)
        for name in arguments.only:
            try:
                PARTS[name](site)
            except pytest.skip.Exception as reason:  # the launchers are the tests' own
                print(f"{name} is left out: it {reason}", file=sys.stderr)


main()
