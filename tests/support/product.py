"""spamd as its user runs it: a configuration file, commands, and a running `serve`."""

import json
import os
import smtplib
import subprocess
import sys
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

from tests.support.samples import ham, spam
from tests.support.system import free_port, stop, wait_for


def toml(settings):
    """TOML for {"key": value, "section": {...}, "blocks": [{...}]}."""

    def pairs(table):
        return [f"{key} = {json.dumps(value, default=str)}" for key, value in table.items() if value is not None]

    lines = pairs({key: value for key, value in settings.items() if not isinstance(value, dict | list)})
    for name, value in settings.items():
        if isinstance(value, dict):
            lines += [f"[{name}]", *pairs(value)]
        elif isinstance(value, list):
            lines += [line for block in value for line in (f"[[{name}]]", *pairs(block))]
    return "\n".join(lines) + "\n"


class Spamd:
    """One installation in a folder. Keywords are sections of its configuration; by default it fills a Maildir."""

    def __init__(self, folder, **sections):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port, self.web_port = folder, free_port(), free_port()
        self.state, self.maildir, self.config = folder / "state", folder / "Maildir", folder / "config.toml"
        self.web = f"http://127.0.0.1:{self.web_port}"
        self.process = None
        self.settings = {
            "state_dir": self.state,
            "smtp": {"listen": f"127.0.0.1:{self.port}", "next_hop": f"maildir://{self.maildir}"},
            "web": {"listen": f"127.0.0.1:{self.web_port}"},
        }
        self.configure(**sections)

    def configure(self, **sections):
        for name, value in sections.items():
            self.settings[name] = self.settings.get(name, {}) | value if isinstance(value, dict) else value
        self.config.write_text(toml(self.settings))

    def command(self, name, *arguments):
        return [sys.executable, "-m", "spamd", name, "--config", str(self.config), *map(str, arguments)]

    def run(self, name, *arguments, stdin=b"", exit_code=0):
        """The finished command, with `stdout` and `stderr` as text."""
        done = subprocess.run(self.command(name, *arguments), input=stdin, capture_output=True)
        done.stdout, done.stderr = (data.decode(errors="surrogateescape") for data in (done.stdout, done.stderr))
        assert "Traceback" not in done.stderr, done.stderr
        assert exit_code in (None, done.returncode), done.stderr
        return done

    def status(self):
        return json.loads(self.run("status", "--json").stdout)

    def scan(self, *arguments, stdin=b""):
        return [json.loads(line) for line in self.run("scan", "--json", *arguments, stdin=stdin).stdout.splitlines()]

    def write(self, name, messages):
        """A folder of these messages."""
        (self.folder / name).mkdir(exist_ok=True)
        for number, message in enumerate(messages):
            (self.folder / name / f"{number:05}.eml").write_bytes(message)
        return self.folder / name

    def train(self, each=60):
        """Makes the model ready with the samples numbered below `each`."""
        folders = [self.write(kind.__name__, map(kind, range(each))) for kind in (spam, ham)]
        self.run("train", "--spam", folders[0], "--ham", folders[1])
        return self

    def start(self, wait=True, env=None, **popen):
        started = self.log().count("listening on")
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command("serve"), stdout=log, stderr=log, env=os.environ | (env or {}), **popen
            )
        if wait:
            wait_for(lambda: self.log().count("listening on") > started or self.process.poll() is not None, 60, "serve")
            assert self.process.poll() is None, self.log()
        return self

    def stop(self):
        if self.process:
            stop(self.process)

    def log(self):
        return (self.folder / "log").read_text(errors="replace") if (self.folder / "log").exists() else ""

    def send(self, message, sender="sender@example.net", recipients=("user@example.org",)):
        with smtplib.SMTP("127.0.0.1", self.port, "client.example.net", timeout=60) as client:
            return client.sendmail(sender, list(recipients), message)

    def get(self, path):
        with urllib.request.urlopen(self.web + path, timeout=30) as response:
            return response.read().decode()

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        samples = (
            sample for family in text_string_to_metric_families(self.get("/metrics")) for sample in family.samples
        )
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    __enter__ = start

    def __exit__(self, *_):
        self.stop()
