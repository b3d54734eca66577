"""spamd as it is installed: from a wheel and from a git URL, into a clean environment, run from another folder."""

import mailbox
import re
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.support.product import Spamd
from tests.support.samples import ham, spam
from tests.support.system import free_port, need, stop, wait_for

ROOT = Path(__file__).parents[1]
SOURCES = ("pyproject.toml", "README.md", "LICENSE", ".gitignore", "spamd", "config", "systemd")

pytestmark = pytest.mark.timeout(900)  # each installation fetches the dependencies


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    run(sys.executable, "-m", "build", source)  # by way of the sdist, so that it is shown to be whole too
    return next(source.glob("dist/*.whl"))


def git_url(source):
    git = [need("git"), "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "all"]):
        run(*git, *step)
    return f"git+{source.as_uri()}"


class Installed(Spamd):
    def command(self, name, *arguments):
        return [self.program, *super().command(name, *arguments)[3:]]


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installation_is_whole_and_trains_relays_and_demonstrates(package, tmp_path, monkeypatch):
    source, environment = tmp_path / "source", tmp_path / "environment"
    source.mkdir()
    run("cp", "-R", *SOURCES, source, cwd=ROOT)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    run(sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", "--no-compile", package(source))
    shutil.rmtree(source)
    program = environment / "bin/spamd"

    (home,) = environment.glob("lib/python*/site-packages/spamd")
    for original, copy in [("spamd", ""), ("config", "deploy/files/config"), ("systemd", "deploy/files/systemd")]:
        files = [path for path in (ROOT / original).rglob("*") if path.is_file() and "__pycache__" not in path.parts]
        assert [path for path in files if not (home / copy / path.relative_to(ROOT / original)).is_file()] == []

    run(program, "init", "--config", "site/config.toml", "--state-dir", "state", "--position", "after-queue")
    assert f"ExecStart={program} serve" in Path("site/spamd-relay.service").read_text()

    spamd = Installed(tmp_path / "relay")
    spamd.program = program
    with spamd.train():
        spamd.send(ham(100))
        spamd.send(spam(100))
        assert "<html" in spamd.get("/")
    inbox = mailbox.Maildir(spamd.maildir)
    assert (len(inbox), len(inbox.get_folder("Junk"))) == (1, 1)

    web, log = f"127.0.0.1:{free_port()}", tmp_path / "demo.log"
    with log.open("w") as output:
        demo = subprocess.Popen([program, "demo", "--web", web], stdout=output, stderr=output)
    try:
        wait_for(lambda: f"http://{web}" in log.read_text() or demo.poll() is not None, 120, "the demo")
        assert demo.poll() is None, log.read_text()

        def has_mail():
            with urllib.request.urlopen(f"http://{web}/metrics") as metrics:
                return re.search(rb"spamd_messages_total\S+ [1-9]", metrics.read())

        wait_for(has_mail, 60)
    finally:
        stop(demo)
