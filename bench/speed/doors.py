"""The running daemon: CPU, delay and throughput of the relay and of the spamc door."""

import threading
from functools import partial

import numpy as np

from bench.speed.load import Mail, RspamdScan, Smtp, SpamcCheck, delays, flood
from bench.speed.meter import cpu_a_message, in_turn, row
from tests.support.postfix import Postfix
from tests.support.system import free_port, wait_for

RSPAMD = "rspamd's scan"


def _cpu(pids, client, messages, **options):
    return partial(cpu_a_message, pids, partial(flood, client, **options), messages)


def cpu(site):
    spamc = free_port()
    spamd = site.ready_spamd(spamc={"listen": f"127.0.0.1:{spamc}"})
    clients = {
        "SMTP relay": (Smtp(spamd.port), 5),
        "The same, without PIPELINING": (Smtp(spamd.port, pipelined=False), 5),
        "The same, one connection a message": (Smtp(spamd.port, once=True), 3),
        "spamc CHECK": (SpamcCheck(spamc), 5),
    }
    ours = {name: _cpu([spamd.process.pid], client, site.unseen) for name, (client, _) in clients.items()}
    figures = in_turn(site.rounds, rspamd=_cpu(site.rspamd.pids, RspamdScan(site.rspamd.port), site.unseen), **ours)
    for name, (_, target) in clients.items():
        row(f"{name}: CPU a message", figures[name], RSPAMD, figures["rspamd"], "µs", at_least=target)
    spamd.stop()


def milter(site):
    spamd, filters = site.ready_spamd(), f"inet:127.0.0.1:{site.rspamd.milter_port}"
    with Postfix(f"smtp:[127.0.0.1]:{site.sink}", smtpd_milters=filters) as postfix:

        def through_postfix(messages):
            flood(Smtp(postfix.port), messages)
            wait_for(lambda: not postfix.queued(), 600)

        theirs = partial(cpu_a_message, [postfix.process.pid, *site.rspamd.pids], through_postfix, site.unseen)
        figures = in_turn(site.rounds, ours=_cpu([spamd.process.pid], Smtp(spamd.port), site.unseen), theirs=theirs)
    row("SMTP relay: CPU a message", figures["ours"], "Postfix with rspamd", figures["theirs"], "µs", at_least=10)
    spamd.stop()


def modern(site):
    spamd, (proxy_port, proxy) = site.ready_spamd(), site.byte_proxy()
    relay = partial(_cpu, [spamd.process.pid], Smtp(spamd.port))
    rspamd = partial(_cpu, site.rspamd.pids, RspamdScan(site.rspamd.port))
    attached = [Mail(site.writer.with_attachment(size << 20)) for size in range(1, 6)] * 10
    kinds = {
        "30–100 KB of HTML": [Mail(site.writer.newsletter()) for _ in range(300)],
        "a 1–5 MB attachment": attached,
    }
    for kind, messages in kinds.items():
        figures = in_turn(site.rounds, ours=relay(messages), theirs=rspamd(messages))
        row(f"SMTP relay, {kind}: CPU a message", figures["ours"], RSPAMD, figures["theirs"], "ms", at_least=5)
    large = {"a 1–5 MB attachment": attached, "25 MB": [Mail(site.writer.with_attachment(25 << 20))] * 10}
    for kind, messages in large.items():
        bare = _cpu([proxy], Smtp(proxy_port), messages, connections=1)
        figures = in_turn(site.rounds, ours=relay(messages, connections=1), theirs=bare)
        row(f"SMTP relay, {kind}, one at a time", figures["ours"], "a bare proxy", figures["theirs"], "ms", at_most=5)
    spamd.stop()


def delay(site):
    """The relay's added delay is what is left when the sink's own, at the same rate, is taken away."""
    spamd = site.ready_spamd()
    relay, rspamd = Smtp(spamd.port), RspamdScan(site.rspamd.port)
    our_half, their_half = (flood(client, site.unseen) / 2 for client in (relay, rspamd))

    def percentiles(client, rate):
        return np.percentile(delays(client, site.unseen, rate), [50, 99])

    def added(rate):
        return lambda: percentiles(relay, rate) - percentiles(Smtp(site.sink), rate)

    loads = {f"at half of rspamd's load ({their_half:,.0f}/s)": added(their_half)}
    loads[f"at half of its own ({our_half:,.0f}/s)"] = added(our_half)
    figures = in_turn(min(site.rounds, 3), rspamd=partial(percentiles, rspamd, their_half), **loads)
    for load in loads:
        for at, name in enumerate(("p50", "p99")):
            ours, theirs = (np.array(figures[who])[:, at] for who in (load, "rspamd"))
            row(f"Delay added {load}, {name}", ours, RSPAMD, theirs, "ms", at_most=0.5)
    spamd.stop()


def throughput(site):
    one, two = (site.ready_spamd(smtp={"workers": workers}) for workers in (1, 2))
    messages = site.unseen * 2
    figures = in_turn(
        site.rounds, one=partial(flood, Smtp(one.port), messages), two=partial(flood, Smtp(two.port), messages, 16)
    )
    row("Throughput with two workers", figures["two"], "one worker", figures["one"], "/s")
    one.stop()
    two.stop()


def dashboard(site):
    """An open page is stood in for by its requests, at the rate at which it makes them."""
    watched, plain = site.ready_spamd(), site.ready_spamd(history={"enabled": False})
    closed = threading.Event()

    def page():
        while not closed.wait(2):
            watched.get("/api/overview?span=hour")
            watched.get("/api/messages?limit=12")

    (thread := threading.Thread(target=page)).start()
    contestants = {"watched": watched, "plain": plain}
    figures = in_turn(
        site.rounds,
        **{name: _cpu([each.process.pid], Smtp(each.port), site.unseen * 3) for name, each in contestants.items()},
    )
    closed.set()
    thread.join()
    row("Page open, history on: CPU a message", figures["watched"], "neither", figures["plain"], "µs", at_most=1.1)
    watched.stop()
    plain.stop()
