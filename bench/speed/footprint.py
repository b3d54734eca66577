"""What a long life costs: a worker's memory, Redis's memory, and how many lessons and nodes one Redis serves."""

import shutil
import time
from itertools import cycle, islice

import redis

from bench.speed.load import Mail, Smtp, flood
from bench.speed.meter import cpu_seconds, row, tree
from spamd.bayes.lesson import ADMIN, Rank, Vote
from spamd.config.load import Sources, load
from spamd.filter.scanner import Scanner
from spamd.filter.teacher import Teacher
from spamd.store.connection import connect
from spamd.store.embedded import EmbeddedServer
from spamd.store.mirror import Mirror

MESSAGES = 100_000
BATCH = 25_000  # lessons on disk at once


def _child(spamd, name):
    return next(each for each in tree([spamd.process.pid]) if name in " ".join(each.cmdline()))


def worker(site):
    spamd = site.ready_spamd()
    process, messages, sizes = _child(spamd, "spamd.daemon.worker"), cycle(Mail(raw) for _, raw in site.corpus), []
    for number in (1000, MESSAGES - 1000):
        flood(Smtp(spamd.port), list(islice(messages, number)))
        sizes.append([process.memory_info().rss])
    row(f"A worker's memory after {MESSAGES:,} messages", sizes[1], "after 1,000", sizes[0], "MB", at_most=1.1)
    spamd.stop()


def store(site):
    spamd, lessons, sizes = site.new_spamd().start(), site.variants(MESSAGES + BATCH), []
    client = redis.Redis(unix_socket_path=str(EmbeddedServer(spamd.state).socket_path))
    while batch := list(islice(lessons, BATCH)):
        spamd.run("train", "--index", index := site.write_index(batch))
        shutil.rmtree(index.parent)
        sizes.append([client.info("memory")["used_memory"]])
    theirs = [site.rspamd.redis.info("memory")["used_memory"]]
    row(f"Redis after {MESSAGES:,} lessons", sizes[-2], f"rspamd's after {len(site.lessons):,}", theirs, "MB")
    row(f"Redis after {MESSAGES + BATCH:,} lessons", sizes[-1], f"after {MESSAGES:,}", sizes[-2], "MB", at_most=1.1)
    spamd.stop()


def capacity(site):
    spamd = site.ready_spamd()
    config, server = load(Sources(spamd.config)), [_child(spamd, "redis-server").pid]
    with connect(config) as connection:
        teacher = Teacher(config, connection, Scanner(config, Mirror(connection)))
        votes = ((raw, Vote(ADMIN, label, Rank.PERSON, time.time())) for label, raw in site.corpus[2::3])
        reports = (teacher.report(raw, vote) for raw, vote in votes)
        teacher.learn([next(reports)])  # reads the ledger
        rates = []
        for size, number in ((100, 5), (1, 100)):
            batches, started = [list(islice(reports, size)) for _ in range(number)], time.perf_counter()
            lessons = sum(len(teacher.learn(batch)) for batch in batches)
            rates.append([lessons / (time.perf_counter() - started)])
    row("Lessons, in batches of 100", rates[0], "one by one", rates[1], "/s")
    time.sleep(2)  # for the worker to catch up with those
    shares = []
    for traffic in (lambda: flood(Smtp(spamd.port), site.unseen * 10), lambda: time.sleep(20)):
        before, started = cpu_seconds(server), time.perf_counter()
        traffic()
        shares.append([(cpu_seconds(server) - before) / (time.perf_counter() - started)])
    row("Redis's CPU a second for one node at full load", shares[0], "an idle node", shares[1], "ms")
    spamd.stop()
