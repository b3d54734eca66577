"""A real Dovecot on free loopback ports: IMAP (plain, STARTTLS, TLS), a master user, and LMTP."""

import contextlib
import grp
import os
import pwd
import shutil
import smtplib
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psutil
import trustme
from imapclient import IMAPClient

from tests.support.system import accepts, free_port, need, wait_for

PASSWORD, MASTER, MASTER_PASSWORD = "correct-horse", "master", "battery-staple"
FILE_SPAM_IN_JUNK = 'require "fileinto";\nif header :is "X-Spam-Flag" "YES" { fileinto "Junk"; stop; }\n'
USUAL_FOLDERS = {"Junk": r"\Junk", "Trash": r"\Trash", "Sent": r"\Sent", "Drafts": r"\Drafts", "Archive": r"\Archive"}

_CONFIGURATION = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap lmtp
listen = 127.0.0.1
hostname = mail.example.org
postmaster_address = postmaster@example.org
default_internal_user = {internal.pw_name}
default_internal_group = {internal_group}
default_login_user = {login.pw_name}
first_valid_uid = 1
mail_uid = {owner.pw_uid}
mail_gid = {owner.pw_gid}
mail_home = {folder}/mail/%n
mail_location = maildir:~/Maildir
mail_fsync = never
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
auth_mechanisms = plain login xoauth2
auth_username_format = %Ln
auth_failure_delay = 0
passdb {{
  driver = passwd-file
  args = {folder}/spamd-master
  master = yes
  result_success = continue
}}
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = passwd-file
  args = {folder}/users
}}
namespace inbox {{
  inbox = yes
  {namespace}
  {mailboxes}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp_port}
  }}
  unix_listener lmtp {{
    mode = 0666
  }}
}}
protocol lmtp {{
  mail_plugins = $mail_plugins sieve
}}
plugin {{
  sieve_before = {folder}/sieve
}}
"""


class Dovecot:
    """`with Dovecot(["alice"], sieve=FILE_SPAM_IN_JUNK) as dovecot:`; `stop` and `start` in between keep the mail.

    alice and alice@any.domain are one user. `folders` maps the folders that everyone has to their special use, or to
    None. `namespace` goes into the inbox's namespace, and `settings` at the end of the configuration.
    """

    def __init__(self, users=("alice", "bob", "user"), *, sieve="", folders=USUAL_FOLDERS, namespace="", settings=""):
        self.program = need("dovecot", "dovecot-imapd dovecot-lmtpd dovecot-sieve")
        # Not pytest's folder, which Dovecot's own users may not enter, and whose path is too long for a socket.
        self.folder = folder = Path(tempfile.mkdtemp(prefix="dovecot-"))
        folder.chmod(0o755)
        self.port, self.tls_port, self.lmtp_port = free_port(), free_port(), free_port()
        self.lmtp_socket, self.ca_file = folder / "run/lmtp", folder / "ca.pem"
        self.process = None
        me = pwd.getpwuid(os.geteuid())
        internal, login, self.owner = (
            pwd.getpwnam(name) if me.pw_uid == 0 else me for name in ("dovecot", "dovenull", "nobody")
        )
        (folder / "log").touch()
        self.make_folder(folder / "mail")
        self.make_folder(folder / "sieve")
        if sieve:
            (folder / "sieve/site.sieve").write_text(sieve)
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        (folder / "users").write_text("".join(f"{user}:{{PLAIN}}{PASSWORD}::::::\n" for user in users))
        (folder / "spamd-master").write_text(f"{MASTER}:{{PLAIN}}{MASTER_PASSWORD}\n")
        (folder / "password").write_text(PASSWORD + "\n")
        (folder / "master-password").write_text(MASTER_PASSWORD + "\n")
        mailboxes = "".join(
            f'mailbox "{name}" {{\n auto = create\n special_use = {use or ""}\n}}\n' for name, use in folders.items()
        )
        text = _CONFIGURATION.format(
            **vars(self),
            internal=internal,
            internal_group=grp.getgrgid(internal.pw_gid).gr_name,
            login=login,
            namespace=namespace,
            mailboxes=mailboxes,
        )
        (folder / "dovecot.conf").write_text(text + settings.replace("$FOLDER", str(folder)) + "\n")

    def start(self):
        self.process = subprocess.Popen([self.program, "-F", "-c", self.folder / "dovecot.conf"])
        wait_for(lambda: all(self._listening()) or self.process.poll() is not None, what="Dovecot")
        assert self.process.poll() is None, self.log()
        return self

    def _listening(self):
        return map(accepts, (self.port, self.tls_port, self.lmtp_port))

    def stop(self):
        """At once and with its open sessions. Asked to, Dovecot would take seconds and let them linger."""
        if self.process and self.process.poll() is None:
            master = psutil.Process(self.process.pid)
            master.suspend()  # so that it starts no more of them
            for process in (*master.children(), master):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()
            wait_for(lambda: not any(self._listening()), what="Dovecot's end")

    __enter__ = start

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def block(self, user="alice", **keys):
        """The minimal [[imap]] block for one login."""
        server = {"host": "127.0.0.1", "port": self.port, "security": "none"}
        return server | {"user": user, "password_file": self.folder / "password"} | keys

    def master_block(self, **keys):
        """An [[imap]] block for the master user; give it `accounts` or `accounts_file`."""
        return self.block(MASTER, **{"password_file": self.folder / "master-password"} | keys)

    def client(self, user="alice"):
        """The user's mail client, logged in; a context manager."""
        client = IMAPClient("127.0.0.1", self.port, ssl=False, timeout=60)
        client.login(user, PASSWORD)
        return client

    def deliver(self, message, user="alice", sender="sender@example.net"):
        with smtplib.LMTP("127.0.0.1", self.lmtp_port, "mx.example.org", timeout=60) as client:
            client.sendmail(sender, [f"{user}@example.org"], message)

    def messages(self, user="alice", folder="INBOX"):
        """{UID: message}, read over IMAP without changing a flag."""
        with self.client(user) as client:
            client.select_folder(folder, readonly=True)
            return {uid: data[b"BODY[]"] for uid, data in client.fetch(client.search(), ["BODY.PEEK[]"]).items()}

    def move(self, message, source, target, user="alice"):
        """Moves the message, found by its body's end, as a user would."""
        (uid,) = (uid for uid, copy in self.messages(user, source).items() if copy.endswith(message[-200:]))
        with self.client(user) as client:
            client.select_folder(source)
            client.move([uid], target)

    def fill(self, user, folder, messages, flags="", days_old=0):
        """Writes straight into the Maildir, for speed. `flags` are its letters: S read, R answered, F flagged."""
        maildir = self.folder / "mail" / user / "Maildir" / ("" if folder == "INBOX" else f".{folder}")
        for part in ("cur", "new", "tmp"):
            self.make_folder(maildir / part)
        arrival, batch = int(time.time() - days_old * 86400), uuid.uuid4().hex
        for number, message in enumerate(messages):
            path = maildir / "tmp" / f"{arrival}.M{number:06}P1.{batch}:2,{''.join(sorted(flags))}"
            path.write_bytes(message)
            os.utime(path, (arrival, arrival))
            path.rename(maildir / "cur" / path.name)

    def make_folder(self, path):
        """A folder on disk that the mail's owner may write to."""
        if not path.exists():
            self.make_folder(path.parent)
            path.mkdir()
            os.chown(path, self.owner.pw_uid, self.owner.pw_gid)
