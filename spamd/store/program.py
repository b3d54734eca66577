"""The Redis server program. Run as a module, as `make` does, it installs one if there is none."""

import os
import shutil
import subprocess
import sys

from spamd.errors import StoreError

_INSTALLS = (  # what each package manager runs, in turn
    (["apt-get", "update"], ["apt-get", "install", "-y", "redis-server"]),
    (["dnf", "install", "-y", "valkey"],),
    (["pacman", "-S", "--noconfirm", "valkey"],),
    (["zypper", "-n", "install", "redis"],),
    (["apk", "add", "redis"],),
    (["brew", "install", "redis"],),
)


def _installed() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def _install_steps() -> list[list[str]]:
    steps = next((steps for steps in _INSTALLS if shutil.which(steps[0][0])), _INSTALLS[0])
    return [step if os.geteuid() == 0 or step[0] == "brew" else ["sudo", *step] for step in steps]


def _install_command() -> str:
    return " && ".join(map(" ".join, _install_steps()))


def find_program() -> str:
    if program := _installed():
        return program
    raise StoreError(f"no redis-server or valkey-server is installed; run `{_install_command()}`, or use --redis URL")


def _install() -> None:
    print(f"spamd needs a Redis server, and there is none. Installing it with: {_install_command()}", file=sys.stderr)
    for step in _install_steps():
        if step[0] == "sudo" and not sys.stdin.isatty():
            step.insert(1, "-n")  # nobody is there to type a password
        if shutil.which(step[0]):
            subprocess.run(step, check=False)
    if not _installed():
        sys.exit(f"Redis could not be installed from here. Run this, then try again: {_install_command()}")


if __name__ == "__main__" and not _installed():
    _install()
