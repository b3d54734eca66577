"""The IMAP learner against Dovecot over TLS: `python -m bench.imap INDEX`. It prints a Markdown table.

spamd has its default settings. CPU and memory are those of the parent process, in which the learner runs.
"""

import argparse
import random
import statistics
import tempfile
import time
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import psutil

from bench.speed.meter import cpu_seconds
from spamd.config.load import Sources, load
from spamd.mailboxes import read_index
from spamd.store import imap_state
from spamd.store.connection import Connection
from spamd.store.model import summary
from tests.support.dovecot import Dovecot
from tests.support.product import Spamd
from tests.support.samples import ham
from tests.support.system import wait_for

ACCOUNTS, LARGE, MOVES = 200, 50_000, 10
IDLE_SECONDS = 60  # two rounds of polling


class Run:
    """One `spamd serve` with an empty model, timed from its start until the first sync is done."""

    def __init__(self, dovecot, spamd, names):
        self.dovecot, self.spamd, self.names = dovecot, spamd, names
        self.connection = Connection.to(load(Sources(spamd.config), {}))
        self.most_connections, started = 0, time.monotonic()
        spamd.start()
        self.parent = psutil.Process(spamd.process.pid)
        self.wait(lambda: summary(self.connection).ready)
        self.ready = time.monotonic() - started
        self.wait(self.has_synced)
        self.synced, self.lessons = time.monotonic() - started, sum(summary(self.connection).lessons.values())

    def states(self):
        return {state.name: state for state in imap_state.accounts(self.connection)}

    def has_synced(self):
        return [state.state in ("watching", "polling") for state in self.states().values()] == [True] * len(self.names)

    def wait(self, condition):
        def look():
            ports = [each.raddr.port for each in self.parent.net_connections("tcp4") if each.raddr]
            self.most_connections = max(self.most_connections, ports.count(self.dovecot.tls_port))
            return condition() or time.sleep(0.05)

        wait_for(look, 1200)

    def idle_cpu(self):
        """Shares of one core: (spamd's parent, all of Dovecot)."""

        def used():
            return sum(self.parent.cpu_times()[:2]), cpu_seconds([self.dovecot.process.pid])

        before = used()
        time.sleep(IDLE_SECONDS)
        return [(now - then) / IDLE_SECONDS for now, then in zip(used(), before, strict=True)]

    def delays(self, names, messages):
        """Seconds from a move to Junk in each of these accounts, all at once, until `status` would show the lesson."""
        before, moved, delays = self.states(), {}, {}
        for name in names:
            with self.dovecot.client(name) as client:
                client.append("INBOX", next(messages))
        time.sleep(1 + random.random())  # the mail has arrived before its user sees it
        for name in names:
            with self.dovecot.client(name) as client:
                client.select_folder("INBOX")
                client.move(client.search("UID *"), "Junk")
                moved[name] = time.time()

        def all_learned():
            states = self.states()
            delays.update({n: states[n].last_lesson - moved[n] for n in names if states[n].lessons > before[n].lessons})
            return len(delays) == len(names)

        self.wait(all_learned)
        return list(delays.values())

    def figures(self, messages):
        ours, dovecots = self.idle_cpu()
        by_state = {
            kind: [s.name for s in self.states().values() if s.state == kind] for kind in ("watching", "polling")
        }
        held = [delay for _ in range(MOVES) for delay in self.delays(by_state["watching"][:1], messages)]
        polled = self.delays(by_state["polling"][::4], messages)
        return {
            "Start to a ready model": f"{self.ready:.1f} s",
            "Start to the end of the first sync": f"{self.synced:.1f} s, {self.lessons:,} lessons",
            "Move to lesson, holding a connection: median, worst": spread(held),
            "Move to lesson, polled: median, worst": spread(polled),
            "Idle CPU of spamd's parent, of one core": f"{ours:.1%}",
            "Idle CPU of Dovecot": f"{dovecots:.1%}",
            "Most connections": str(self.most_connections),
            "Memory of spamd's parent": f"{self.parent.memory_info().rss >> 20} MB",
        }


def spread(delays):
    return f"{statistics.median(delays):.1f} s, {max(delays):.1f} s" if delays else "–"


@contextmanager
def site(mailboxes):
    """`mailboxes` maps each account to (its Junk, its inbox: read, and a week old)."""
    with ExitStack() as stack:
        dovecot = stack.enter_context(Dovecot(mailboxes))
        for name, (junk, inbox) in mailboxes.items():
            dovecot.fill(name, "Junk", junk, days_old=7)
            dovecot.fill(name, "INBOX", inbox, "S", days_old=7)
            with dovecot.client(name) as client:  # Dovecot builds its index, as it has for a mailbox in use
                for folder in ("Junk", "INBOX"):
                    client.select_folder(folder)
        tls = {"security": "tls", "port": dovecot.tls_port, "ca_file": dovecot.ca_file}
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        spamd = Spamd(folder, imap=[dovecot.master_block(accounts=list(mailboxes), **tls)])
        stack.callback(spamd.stop)
        yield Run(dovecot, spamd, list(mailboxes))


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.imap", description=__doc__)
    parser.add_argument("index", type=Path, help="a corpus, as a file with one `spam PATH` or `ham PATH` a line")
    corpus, chance, numbers = {"ham": [], "spam": []}, random.Random(0), count()
    for label, source in read_index(parser.parse_args().index):
        corpus[label].append(source.read())

    def mail(label, size):
        """Copies of the corpus, each with an id of its own."""
        ids = (b"Message-ID: <%d@example.org>\n" % next(numbers) for _ in range(size))
        return (line + chance.choice(corpus[label]) for line in ids)

    def large_inbox():
        yield from map(ham, range(LARGE - 6000))  # old mail that is never fetched may as well be small
        yield from mail("ham", 5000)

    cases = {
        "1 account, 1,000 messages": {"alice": (mail("spam", 300), mail("ham", 700))},
        f"1 account, {LARGE:,} messages": {"alice": (mail("spam", 1000), large_inbox())},
        f"{ACCOUNTS} accounts of 100": {f"user{n}": (mail("spam", 30), mail("ham", 70)) for n in range(ACCOUNTS)},
    }
    columns = []
    for mailboxes in cases.values():
        with site(mailboxes) as run:
            columns.append(run.figures(mail("spam", 1000)))
    print(f"| | {' | '.join(cases)} |\n|---{'|---' * len(cases)}|")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(column[row] for column in columns)} |")


if __name__ == "__main__":
    main()
