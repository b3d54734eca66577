"""A real Redis on a free loopback port."""

import subprocess

import redis

from tests.support.system import accepts, free_port, need, stop, wait_for


class RedisServer:
    def __init__(self, folder, *options):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.options, self.port = folder, options, free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)

    def start(self):
        fixed = [
            "--bind",
            "127.0.0.1",
            "--port",
            str(self.port),
            "--save",
            "",
            "--appendonly",
            "yes",
            "--logfile",
            "log",
        ]
        self.process = subprocess.Popen([need("redis-server"), *fixed, *self.options], cwd=self.folder)
        wait_for(lambda: accepts(self.port) and self._loaded(), what="Redis")
        return self

    def _loaded(self):
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False

    def stop(self):
        stop(self.process)

    __enter__ = start

    def __exit__(self, *_):
        self.stop()
