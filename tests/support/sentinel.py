"""A Redis master, its replica and one Sentinel, on free loopback ports."""

import subprocess
from contextlib import ExitStack

import redis

from tests.support.redis_server import RedisServer
from tests.support.system import accepts, free_port, need, stop, wait_for

NAME = "Mail"
_AT_ONCE = ("--repl-diskless-sync-delay", "0")


class Sentinel(ExitStack):
    """A context manager. `settings` is spamd's [redis] section."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.port = folder, free_port()
        self.client = redis.Redis("127.0.0.1", self.port)
        self.settings = {"url": f"redis://{NAME}/0", "sentinels": [f"127.0.0.1:{self.port}"]}
        self.servers = [RedisServer(folder / name, *_AT_ONCE) for name in ("first", "second")]

    def __enter__(self):
        with ExitStack() as started:
            first = started.enter_context(self.servers[0])
            second = started.enter_context(_replica(self.servers[1], first))
            wait_for(lambda: second.client.info()["master_link_status"] == "up", what="the replica")
            (self.folder / "sentinel.conf").write_text(
                f"port {self.port}\nbind 127.0.0.1\nlogfile sentinel.log\n"
                f"sentinel monitor {NAME} 127.0.0.1 {first.port} 1\n"
                f"sentinel down-after-milliseconds {NAME} 3000\nsentinel failover-timeout {NAME} 5000\n"
            )
            sentinel = subprocess.Popen([need("redis-server"), "sentinel.conf", "--sentinel"], cwd=self.folder)
            started.callback(stop, sentinel)
            wait_for(lambda: accepts(self.port), what="Sentinel")
            self.settle()
            self.push(started.pop_all())
        return self

    @property
    def master(self):
        port = self.client.sentinel_master(NAME)["port"]
        return next(server for server in self.servers if server.port == port)

    def settle(self):
        """Waits until a replica could take over."""

        def is_ready(replica):
            return replica["flags"] == "slave" and replica["master-link-status"] == "ok"

        wait_for(lambda: any(map(is_ready, self.client.sentinel_slaves(NAME))), 90, "a replica")

    def fail_over(self):
        """Kills the master, waits for the replica to be promoted, and starts the dead one as its replica."""
        self.settle()
        old = self.master
        old.process.kill()
        old.process.wait()
        wait_for(lambda: self.master is not old, 90, "the failover")
        _replica(old, self.master).start()


def _replica(server, master):
    server.options = (*_AT_ONCE, "--replicaof", "127.0.0.1", str(master.port))
    return server
