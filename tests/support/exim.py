"""Real Exim, with the shipped snippets. It takes one SMTP session at a time on a pipe, and queues what it accepts."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.system import need, need_root

_CONFIGURATION = """
keep_environment =
primary_hostname = mx.example.org
spool_directory = {folder}/spool
log_file_path = {folder}/spool/%slog
queue_only
acl_smtp_rcpt = accept
acl_smtp_data = data
.include {snippets}/main.conf

begin acl
data:
.include {snippets}/data-acl.conf
accept
"""


class Exim:
    def __init__(self, snippets):
        """`snippets` is a folder like config/exim."""
        self._program = need("exim4", "exim4-daemon-heavy (it conflicts with Postfix; .ci/run unpacks it instead)")
        need_root("to give Exim a configuration of its own")
        if (
            b"Content_Scanning"
            not in subprocess.run([self._program, "-C", os.devnull, "-bV"], capture_output=True).stdout
        ):
            pytest.skip("needs an Exim that scans content: apt-get install exim4-daemon-heavy")
        self._folder = Path(tempfile.mkdtemp(prefix="exim-"))  # Exim's user can't enter pytest's folders
        self._folder.chmod(0o755)
        shutil.copytree(snippets, self._folder / "snippets")
        (self._folder / "spool").mkdir()
        os.chown(self._folder / "spool", *pwd.getpwnam("Debian-exim")[2:4])
        (self._folder / "exim.conf").write_text(
            _CONFIGURATION.format(folder=self._folder, snippets=self._folder / "snippets")
        )

    def _run(self, *arguments, stdin=b""):
        command = [self._program, "-C", self._folder / "exim.conf", *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout

    def receive(self, *messages, sender="sender@example.net"):
        """The messages as Exim queued them, having taken them in one session from 192.0.2.7."""
        envelope = f"MAIL FROM:<{sender}>\r\nRCPT TO:<user@example.org>\r\nDATA\r\n".encode()
        session = b"".join([b"EHLO client.example.net\r\n", *(envelope + m + b".\r\n" for m in messages), b"QUIT\r\n"])
        replies = self._run("-bs", "-oMa", "192.0.2.7", "-oMs", "client.example.net", stdin=session).decode()
        ids = [line.partition("id=")[2] for line in replies.splitlines() if line.startswith("250 OK id=")]
        assert len(ids) == len(messages), replies
        return [self._run("-Mvc", id) for id in ids]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self._folder)
