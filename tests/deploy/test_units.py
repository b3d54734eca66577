import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from spamd.config import reference
from tests.support.system import need

UNITS = Path(__file__).parents[2] / "systemd"
SERVICES = ["spamd-relay.service", "spamd-relay-backup.service"]
PROGRAM = "/opt/spamd-relay/bin/spamd"


def analyze(*arguments):
    done = subprocess.run([need("systemd-analyze", "systemd"), *arguments], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_systemd_finds_no_fault_in_the_units(tmp_path):
    for unit in UNITS.iterdir():
        (tmp_path / unit.name).write_text(unit.read_text().replace(PROGRAM, sys.executable))
    assert analyze("verify", *tmp_path.glob("*.service"), *tmp_path.glob("*.timer")) == (0, "")


@pytest.mark.parametrize("service", SERVICES)
def test_the_exposure_is_at_most_one_and_a_half(service):
    _, report = analyze("security", "--offline=true", UNITS / service)
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1]) <= 1.5


def test_both_services_have_the_same_sandbox():
    relay, backup = ((UNITS / name).read_text().split("# The sandbox")[1].split("\n\n")[0] for name in SERVICES)
    assert relay.strip() == backup.strip()


def test_every_credential_that_the_example_names_is_loaded():
    named = set(re.findall(r'"credential:([\w-]+)"', reference.example()))
    loaded = re.findall(r"(?m)^LoadCredential=([\w-]+):spamd-relay\.\1$", (UNITS / SERVICES[0]).read_text())
    assert named and named <= set(loaded)


def test_sysusers_makes_the_user_that_the_services_run_as(tmp_path):
    (tmp_path / "etc").mkdir()
    command = [need("systemd-sysusers", "systemd"), "--dry-run", f"--root={tmp_path}", UNITS / "spamd-relay.sysusers"]
    assert "Creating user 'spamd-relay'" in subprocess.run(command, capture_output=True, text=True).stderr
    assert all("\nUser=spamd-relay\n" in (UNITS / name).read_text() for name in SERVICES)


def test_the_backup_command_writes_the_file_of_the_day(make_spamd, tmp_path):
    spamd = make_spamd().train(each=2)
    line = re.search(r"(?m)^ExecStart=(.*)", (UNITS / SERVICES[1]).read_text())[1]
    line = line.replace("$$", "$").replace("%%", "%").replace(PROGRAM, f"{sys.executable} -m spamd")
    subprocess.run(shlex.split(line.replace("/etc/spamd-relay", str(spamd.folder))), cwd=tmp_path, check=True)
    (backup,) = tmp_path.glob("*.spamd")
    assert backup.stem in ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
    assert "4 lessons" in spamd.run("restore", backup).stdout
