"""Ports, programs, corpora and waiting."""

import os
import shutil
import socket
import subprocess
import tarfile
import time
from pathlib import Path

import pytest

_given_out = set()


def free_port():
    """A loopback port below the ephemeral range, so that no outgoing connection takes it before its server does."""
    while True:
        port = 12000 + int.from_bytes(os.urandom(2)) % 20000
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _given_out:
            _given_out.add(port)
            return port


def wait_for(condition, timeout=30, what=None):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s for {what or condition}"
        time.sleep(0.02)
    return value


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def need(program, package=None):
    """The path of a program; without it the test is skipped."""
    path = shutil.which(program, path=os.environ["PATH"] + ":/usr/local/sbin:/usr/sbin:/sbin")
    return path or pytest.skip(f"needs {program}: apt-get install {package or program}")


def need_root(why):
    if os.geteuid() != 0:
        pytest.skip(f"needs root, {why}")


def stop(process):
    process.terminate()
    try:
        process.wait(30)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def unpack_corpus(name, into):
    """Unpacks $CORPORA/NAME.tar.xz, once, and returns its folder."""
    archive = Path(os.environ.get("CORPORA", ""), f"{name}.tar.xz")
    if not archive.is_file():
        pytest.skip(f"needs the {name} corpus: set CORPORA to the folder that holds {archive.name}")
    if not (into / name).exists():
        with tarfile.open(archive) as tar:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)
            tar.extractall(into)
    return into / name


def read_index(folder):
    """[(label, path)] of a corpus."""
    return [(label, folder / name) for label, name in map(str.split, (folder / "index").read_text().splitlines())]
