"""Debian's rspamd at its cheapest: the Bayes classifier alone, with its counts in a private Redis.

The stock configuration asks public DNS lists and downloads maps. This one loads no plugin and stays on loopback.
"""

import http.client
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import redis

from tests.support.system import accepts, free_port, need, stop, wait_for

_CONFIGURATION = """
options {{
    filters = "";
    pidfile = "{folder}/rspamd.pid";
    tempdir = "{folder}";
    hs_cache_dir = "{folder}/";
    url_tld = "${{SHAREDIR}}/effective_tld_names.dat";
    # These two are as in the stock configuration.
    words_decay = 600;
    classify_headers = ["User-Agent", "X-Mailer", "Content-Type", "X-MimeOLE"];
    # Nothing listens there; left out, the system's resolver would be used.
    dns {{ nameserver = ["127.0.0.1:{dns_port}"]; }}
}}
logging {{ type = "file"; level = "error"; filename = "{folder}/rspamd.log"; }}
redis {{ servers = "{folder}/redis.sock"; }}
classifier "bayes" {{
    backend = "redis";
    new_schema = true;
    cache {{ backend = "redis"; }}
    tokenizer {{ name = "osb"; }}
    min_learns = 1;
    min_tokens = 11;
    statfile {{ spam = true; symbol = "BAYES_SPAM"; }}
    statfile {{ spam = false; symbol = "BAYES_HAM"; }}
}}
group "statistics" {{ symbols {{ BAYES_HAM {{ weight = -3; }} BAYES_SPAM {{ weight = 5.1; }} }} }}
actions {{ add_header = 4; reject = 15; }}
worker "normal" {{ count = 1; bind_socket = "127.0.0.1:{port}"; mime = true; }}
worker "controller" {{ count = 1; bind_socket = "127.0.0.1:{controller_port}"; secure_ip = "127.0.0.1"; }}
worker "rspamd_proxy" {{
    count = 1;
    bind_socket = "127.0.0.1:{milter_port}";
    milter = yes;
    upstream "local" {{ self_scan = yes; default = yes; }}
}}
"""


class Rspamd:
    """A context manager. It scans on `port`, learns on `controller_port`, and is a milter on `milter_port`."""

    def __init__(self):
        self.port, self.controller_port, self.milter_port = free_port(), free_port(), free_port()
        self.processes = []

    def __enter__(self):
        programs = need("redis-server"), need("rspamd")
        self.folder = Path(tempfile.mkdtemp(prefix="rspamd-"))
        try:
            self._start(*programs)
        except BaseException:
            self.__exit__()
            raise
        return self

    def _start(self, redis_server, rspamd):
        folder, user = self.folder, {}
        if os.geteuid() == 0:  # which rspamd refuses to work as
            user = {"user": "_rspamd", "group": "_rspamd"}
            shutil.chown(folder, **user)
        (folder / "rspamd.conf").write_text(_CONFIGURATION.format(**vars(self), dns_port=free_port()))
        variables = [f"--var={name}={folder}" for name in ("DBDIR", "RUNDIR", "LOGDIR")]
        for command in (
            [redis_server, "--port", "0", "--unixsocket", "redis.sock", "--save", ""],
            [rspamd, "--no-fork", "--config", folder / "rspamd.conf", *variables],
        ):
            self.processes.append(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, **user))
            wait_for((folder / "redis.sock").exists, what="rspamd's Redis")
        self.redis = redis.Redis(unix_socket_path=str(folder / "redis.sock"))
        wait_for(lambda: all(map(accepts, (self.port, self.controller_port, self.milter_port))), 60, "rspamd")

    def __exit__(self, *_):
        for process in reversed(self.processes):
            stop(process)
        shutil.rmtree(self.folder)

    @property
    def pids(self):
        """Of its Redis and its main process; the workers are children of that."""
        return [process.pid for process in self.processes]

    def learn(self, raw, label):
        """Whether it learned the message; it refuses one that is too short, or that it knows."""
        return _post(self.controller_port, f"/learn{label}", raw).get("success", False)

    def scan(self, raw):
        """Its whole answer."""
        return _post(self.port, "/checkv2", raw)

    def spam_probability(self, raw):
        """As it rounds it, and 0.5 where it withholds an opinion."""
        symbols = self.scan(raw).get("symbols", {})
        for name, sign in (("BAYES_SPAM", 1), ("BAYES_HAM", -1)):
            if name in symbols:
                return 0.5 + sign * (float(symbols[name]["options"][0].rstrip("%")) / 100 - 0.5)
        return 0.5


def _post(port, path, body):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    try:
        connection.request("POST", path, body)
        return json.loads(connection.getresponse().read().decode(errors="replace") or "{}")
    finally:
        connection.close()
