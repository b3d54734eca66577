"""A real Postfix on free loopback ports, with no route out, set up for spamd by the scripts in config/postfix/."""

import os
import re
import shutil
import smtplib
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.system import accepts, free_port, need, need_root, stop, wait_for

SCRIPTS = Path(__file__).parents[2] / "config/postfix"
STRANGER = "127.0.0.2"  # not in mynetworks

_MAIN = """
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file = {folder}/log
maillog_file_prefixes = {folder}
myhostname = mx.example.org
myorigin = example.org
mydestination =
alias_maps =
alias_database =
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mynetworks = 127.0.0.1/32
smtpd_relay_restrictions = permit_mynetworks reject_unauth_destination
smtpd_client_event_limit_exceptions = static:all
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
smtp_host_lookup = native
smtp_tls_security_level = none
in_flow_delay = 0
virtual_mailbox_domains = example.org
virtual_mailbox_maps = inline:{{ {mailboxes} }}
virtual_transport = {delivery}
default_transport = {outside}
relay_transport = {outside}
local_transport = error:no local delivery
"""
_MASTER = """
smtp inet n - n - - smtpd
127.0.0.1:{submission_port} inet n - n - - smtpd
pickup unix n - n 60 1 pickup
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
flush unix n - n 1000? 0 flush
proxymap unix - - n - - proxymap
smtp unix - - n - - smtp
lmtp unix - - n - - lmtp
error unix - - n - - error
retry unix - - n - - error
discard unix - - n - - discard
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
"""
_QUEUES = ("incoming", "active", "deferred", "hold", "corrupt")
_OTHER_FOLDERS = ("bounce", "defer", "trace", "flush", "saved", "maildrop", "private", "public")


class Postfix:
    """`with Postfix(delivery="lmtp:inet:127.0.0.1:24").wire("after-queue", spamd.port) as postfix:`

    `port` stands for port 25, and `return_port` for 10026. `delivery` takes the mail of `users` at example.org, and
    `outside` all other mail; both are transports. Other keywords go into main.cf. Unwired, it is a plain Postfix.
    """

    def __init__(self, delivery="discard:", outside="discard:", users=("alice", "bob", "user"), **settings):
        self._postconf = need("postconf", "postfix")
        need_root("to run Postfix")
        # Not pytest's folder, which Postfix's own user may not enter.
        self.folder = folder = Path(tempfile.mkdtemp(prefix="postfix-"))
        folder.chmod(0o755)
        self.port, self.submission_port, self.return_port = free_port(), free_port(), free_port()
        self.process = None
        self._environment = {"MAIL_CONFIG": str(folder), "PATH": f"{Path(self._postconf).parent}:/usr/bin:/bin"}
        (folder / "queue/pid").mkdir(parents=True)
        for path in (folder / "data", *(folder / "queue" / name for name in _QUEUES + _OTHER_FOLDERS)):
            path.mkdir()
            shutil.chown(path, "postfix")
        mailboxes = ", ".join(f"{user}@example.org=yes" for user in users)
        main = _MAIN.format(folder=folder, mailboxes=mailboxes, delivery=delivery, outside=outside)
        lines = dict(re.findall(r"(?m)^(\w+) = ?(.*)", main)) | settings
        (folder / "main.cf").write_text("".join(f"{key} = {value}\n" for key, value in lines.items()))
        (folder / "master.cf").write_text(_MASTER.format(**vars(self)))

    def wire(self, position, spamd_port):
        """Runs that position's script, with our ports in it."""
        ports = {"10025": spamd_port, "10026": self.return_port}
        script = re.sub("1002[56]", lambda port: str(ports[port[0]]), (SCRIPTS / f"{position}.sh").read_text())
        self.run("sh", "-c", script)
        return self

    def run(self, *command):
        """A command, such as postconf, for this Postfix. It must have nothing to warn of."""
        os.utime(self.folder / "main.cf", (0, 0))  # Postfix waits for a file that has just changed to settle
        done = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        assert not done.returncode and not done.stderr, done.stdout + done.stderr
        return done.stdout

    def start(self):
        services = self.folder / "master.cf"
        services.write_text(re.sub(r"(?m)^smtp +inet", f"127.0.0.1:{self.port} inet", services.read_text()))
        master = Path(self.run("postconf", "-hx", "daemon_directory").strip(), "master")
        starts = self.log().count("daemon started")
        self.process = subprocess.Popen([master, "-d"], env=self._environment, start_new_session=True)
        wait_for(lambda: self.log().count("daemon started") > starts or self.process.poll() is not None, 60, "Postfix")
        assert self.process.poll() is None and accepts(self.submission_port), self.log()
        return self

    def stop(self):
        if self.process and self.process.poll() is None:
            daemons = psutil.Process(self.process.pid).children()
            stop(self.process)
            for daemon in daemons:
                with suppress(psutil.NoSuchProcess):
                    daemon.kill()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def log(self):
        return (self.folder / "log").read_text(errors="replace") if (self.folder / "log").exists() else ""

    def queued(self):
        """How many messages it holds. Postfix marks a file as executable once it is whole; a crash leaves others."""
        walks = (step for queue in _QUEUES for step in os.walk(self.folder / "queue" / queue))
        paths = (Path(folder, name) for folder, _, names in walks for name in names)
        return sum(os.access(path, os.X_OK) or not path.exists() for path in paths)

    def flush(self):
        """Tries deferred mail again, until the queue is empty."""

        def is_empty():
            self.run("postqueue", "-f")
            time.sleep(1)
            return not self.queued()

        wait_for(is_empty, 900, "Postfix's queue")

    def client(self, port=None):
        """A stranger's connection to port 25, or to `port`."""
        return smtplib.SMTP("127.0.0.1", port or self.port, "client.example.net", 120, source_address=(STRANGER, 0))
