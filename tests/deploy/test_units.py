import re
import shlex
import subprocess
import sys

import psutil
import pytest

from spamd.config import reference
from spamd.deploy import shipped
from spamd.deploy.units import SHIPPED_PROGRAM as PROGRAM
from tests.support.samples import ham
from tests.support.system import need, wait_for
from tests.support.systemd import analyze, exposure, faults

UNITS = shipped("systemd")
SERVICES = ["spamd-relay.service", "spamd-relay-backup.service"]


def test_systemd_finds_no_fault_in_the_units(tmp_path):
    for unit in UNITS.iterdir():
        (tmp_path / unit.name).write_text(unit.read_text().replace(PROGRAM, sys.executable))
    assert faults(tmp_path) == ""


@pytest.mark.parametrize("service", SERVICES)
def test_the_exposure_is_at_most_one_and_a_half(service):
    assert exposure(UNITS / service) <= 1.5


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


def system_calls(*names):
    """Those that these names and @groups stand for."""
    calls = {name for name in names if not name.startswith("@")}
    for group in set(names) - calls:
        calls |= system_calls(*re.findall(r"(?m)^    ([@\w-]+)$", analyze("syscall-filter", group)))
    return calls


def test_the_daemon_and_its_redis_need_nothing_that_the_sandbox_denies(make_spamd, tmp_path):
    unit, spamd, trace = (UNITS / SERVICES[0]).read_text(), make_spamd(), tmp_path / "trace"
    allowed, denied = re.findall(r"(?m)^SystemCallFilter=~?(.*)", unit)
    families = re.search(r"RestrictAddressFamilies=(.*)", unit)[1].split()
    serve = spamd.command("serve")
    refusal = "--inject=mbind:error=EPERM"  # numpy's BLAS asks for it, and must do without
    spamd.command = lambda _: [need("strace"), "--follow-forks", refusal, "--output", trace, *serve]
    spamd.start()
    (parent,) = psutil.Process(spamd.process.pid).children()
    try:
        spamd.send(ham() + b"enough to be spooled\r\n" * 100_000)
        wait_for(lambda: spamd.metric("spamd_messages_total"))
    finally:
        parent.terminate()
    assert spamd.process.wait(120) == 0
    calls = trace.read_text()
    made = set(re.findall(r"(?m)^\d+ +(\w+)\(", calls)) - {"mbind"}
    assert "redis" in calls and made <= system_calls(*allowed.split()) - system_calls(*denied.split())
    assert set(re.findall(r" socket\((AF_\w+)", calls)) <= set(families)
    assert not re.search(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", calls)
