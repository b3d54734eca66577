"""What systemd says of unit files, with no systemd running."""

import re
import subprocess

from tests.support.system import need


def analyze(*arguments):
    done = subprocess.run([need("systemd-analyze", "systemd"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def faults(folder):
    return analyze("verify", *folder.glob("*.service"), *folder.glob("*.timer"))


def exposure(unit):
    return float(re.search(r"Overall exposure level for \S+ ([\d.]+)", analyze("security", "--offline=true", unit))[1])
