"""Mail flows through spamd into a real Postfix while one part after another is killed, frozen or failed over.

    sudo python -m bench.faults [MESSAGES]

Clients send again after a 4xx or a lost connection, as mail servers do. It fails if a message that was answered 250
does not arrive whole, or if any gets a 5xx.
"""

import os
import re
import signal
import smtplib
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count, cycle, islice
from pathlib import Path

import psutil

from tests.support.next_hop import NextHop
from tests.support.postfix import Postfix
from tests.support.product import Spamd
from tests.support.samples import ham, spam
from tests.support.sentinel import Sentinel
from tests.support.system import wait_for

CLIENTS = 8
FREEZE_SECONDS = 2


def message(number):
    """Every hundredth is large enough to be spooled."""
    padding = b"a" * 76 + b"\r\n" if number % 100 == 99 else b""
    return b"X-Number: %d\r\n" % number + (spam if number % 3 == 0 else ham)(number) + padding * 15_000


class Traffic:
    """Clients that send `allowed` messages. `replies` counts codes, and 0 stands for a lost connection."""

    def __init__(self, port):
        self.allowed, self.accepted, self.replies = 0, [], Counter()
        self._port, self._numbers, self._is_over, self._lock = port, count(), False, threading.Lock()
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(CLIENTS)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._is_over = True
        for thread in self._threads:
            thread.join()

    def _run(self):
        client, number = smtplib.SMTP(local_hostname="client.example.net", timeout=120), next(self._numbers)
        while not self._is_over:
            code = self._try(client, number) if number < self.allowed else None
            if code is not None:
                with self._lock:
                    self.replies[code] += 1
            if code == 250:
                self.accepted.append(number)
                number = next(self._numbers)
            else:
                client.close()
                time.sleep(0.05)
        client.close()

    def _try(self, client, number):
        try:
            if not client.sock:
                client.connect("127.0.0.1", self._port)
                client.ehlo()
            client.sendmail("sender@example.net", ["user@example.org"], message(number))
        except smtplib.SMTPRecipientsRefused as error:
            return error.recipients["user@example.org"][0]
        except OSError as error:
            return max(getattr(error, "smtp_code", 0), 0)
        return 250


def faults(spamd, sentinel, postfix):
    def kill_a_worker():
        wait_for(lambda: spamd.metric("spamd_workers") == 2, 60)
        psutil.Process(spamd.process.pid).children()[0].kill()

    def kill_the_next_hop():
        os.killpg(postfix.process.pid, signal.SIGKILL)
        postfix.process.wait()
        time.sleep(0.5)
        postfix.start()

    def freeze_redis():
        frozen = sentinel.master.process
        frozen.send_signal(signal.SIGSTOP)
        time.sleep(FREEZE_SECONDS)
        frozen.send_signal(signal.SIGCONT)

    def kill_and_restart_redis():
        for server in sentinel.servers:
            server.process.kill()
            server.process.wait()
        master = sentinel.master
        master.options = master.options[:2]  # a promoted replica is not to come back as one
        for server in sentinel.servers:
            server.start()

    def restart_spamd():
        spamd.stop()
        spamd.start()

    def kill_all_of_spamd():
        for process in (*psutil.Process(spamd.process.pid).children(), spamd.process):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        spamd.process.wait()
        spamd.start()

    redis_faults = [sentinel.fail_over, freeze_redis, kill_and_restart_redis]
    return [kill_a_worker, kill_the_next_hop, *redis_faults, restart_spamd, kill_all_of_spamd]


def run(folder, messages, rounds):
    """What became of at least so many messages, under each fault `rounds` times."""
    with NextHop() as mailbox, Sentinel(folder / "redis") as sentinel:
        postfix = Postfix(delivery=f"smtp:[127.0.0.1]:{mailbox.port}")
        spamd = Spamd(
            folder / "spamd",
            smtp={"position": "before-queue", "next_hop": f"smtp://127.0.0.1:{postfix.return_port}", "workers": 2},
            redis=sentinel.settings,
            learning={"ham_sample_interval": 1},  # so that there are writes to Redis all the while
        )
        with postfix.wire("before-queue", spamd.port), spamd.train(), Traffic(spamd.port) as traffic:
            kinds = faults(spamd, sentinel, postfix)
            schedule = list(islice(cycle(kinds), len(kinds) * rounds))
            share = -(-messages // (len(schedule) + 1))
            for fault in [*schedule, None]:  # each strikes a tenth of the way through its share of the mail
                due = traffic.allowed + (share // 10 if fault else share)
                traffic.allowed += share
                wait_for(lambda due=due: len(traffic.accepted) >= due, 600, f"{due} messages")
                if fault:
                    fault()
            postfix.flush()
    arrived = Counter()
    for copy in mailbox.messages:
        number = int(re.search(rb"X-Number: (\d+)", copy)[1])
        arrived[number if copy.endswith(message(number)) else "damaged"] += 1
    return {
        "faults": len(schedule),
        "answered 250": len(traffic.accepted),
        "lost": len(set(traffic.accepted) - arrived.keys()),
        "damaged": arrived.pop("damaged", 0),
        "5xx": sum(times for code, times in traffic.replies.items() if code >= 500),
        "4xx": sum(times for code, times in traffic.replies.items() if 400 <= code < 500),
        "lost connections": traffic.replies[0],
        "arrived twice": sum(times > 1 for times in arrived.values()),
        "unscanned": sum(b"verdict=unscanned" in copy[:1000] for copy in mailbox.messages),
    }


if __name__ == "__main__":
    total = int(sys.argv[1]) if sys.argv[1:] else 50_000
    with tempfile.TemporaryDirectory(prefix="faults-") as scratch:
        outcome = run(Path(scratch), total, max(1, total // 10_000))
    print("\n".join(f"{name:<17}{figure:>7,}" for name, figure in outcome.items()))
    sys.exit(any(outcome[name] for name in ("lost", "damaged", "5xx")))
