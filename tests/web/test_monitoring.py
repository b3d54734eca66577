"""The files in config/prometheus and config/grafana, on a real Prometheus that watches a whole site."""

import json
import math
import re
import shutil
import smtplib
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.dovecot import Dovecot
from tests.support.next_hop import NextHop
from tests.support.product import Spamd
from tests.support.redis_server import RedisServer
from tests.support.samples import ham, spam
from tests.support.system import accepts, free_port, need, stop, wait_for

ROOT = Path(__file__).parents[2]
RULES, GRAFANA = ROOT / "config/prometheus/spamd.rules.yml", ROOT / "config/grafana/spamd.json"


class Prometheus:
    """With the shipped files, but for the target's port and a quicker pace."""

    def __init__(self, folder, target):
        shutil.copytree(RULES.parent, folder)
        text = (folder / "prometheus.yml").read_text().replace("127.0.0.1:11380", target)
        text = re.sub(r"scrape_interval: \w+", "scrape_interval: 1s", text)
        (folder / "prometheus.yml").write_text(text + "global: {evaluation_interval: 1s}\n")
        self.port = free_port()
        command = [need("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
        self.process = subprocess.Popen([*command, f"--web.listen-address=127.0.0.1:{self.port}"], cwd=folder)

    def query(self, expression):
        """[(labels, value)]"""
        url = f"http://127.0.0.1:{self.port}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        try:
            with urllib.request.urlopen(url, timeout=30) as response:
                return [(each["metric"], float(each["value"][1])) for each in json.load(response)["data"]["result"]]
        except urllib.error.HTTPError as error:
            assert error.code == 503, error.read()  # it is starting
            return []

    def alerts(self):
        """Those whose expression holds, firing yet or not."""
        return {labels["alertname"] for labels, _ in self.query("ALERTS")}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    need("prometheus")
    folder = tmp_path_factory.mktemp("site")
    with ExitStack() as stack:
        redis, hop, dovecot = map(stack.enter_context, (RedisServer(folder / "redis"), NextHop(), Dovecot()))
        sections = {"redis": {"url": redis.url}, "smtp": {"next_hop": hop.url, "workers": 2}, "imap": [dovecot.block()]}
        spamd = stack.enter_context(Spamd(folder / "spamd", **sections).train())
        prometheus = Prometheus(folder / "prometheus", f"127.0.0.1:{spamd.web_port}")
        stack.callback(stop, prometheus.process)
        wait_for(lambda: accepts(prometheus.port) and prometheus.query("spamd_workers == 2"), 60, "the first scrape")
        yield SimpleNamespace(redis=redis, hop=hop, dovecot=dovecot, spamd=spamd, prometheus=prometheus)


def promtool(*arguments, stdin=None):
    done = subprocess.run([need("promtool", "prometheus"), *arguments], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_promtool_accepts_the_rules_and_each_alert_has_a_test_an_action_and_a_line_in_the_manual():
    tests = RULES.with_name("spamd.rules.test.yml")
    promtool("check", "config", RULES.with_name("prometheus.yml"))
    promtool("test", "rules", tests)
    alerts = re.findall(r"alert: (\w+)", RULES.read_text())
    assert set(alerts) == set(re.findall(r'alertname="(\w+)"', tests.read_text()))
    assert set(alerts) == set(re.findall(r"`(Spamd\w+)`", (ROOT / "docs/operating.md").read_text()))
    assert RULES.read_text().count(" action: ") == len(alerts)


def test_totals_are_summed_over_two_workers(site):
    before = Counter(re.search(rb"verdict=(\w+)", message)[1] for message in site.hop.messages)
    workers = [child for child in psutil.Process(site.spamd.process.pid).children() if "worker" in str(child.cmdline())]
    assert len(workers) == 2
    for offset, resting in enumerate(workers):  # so that each takes its turn
        resting.suspend()
        for number in range(100 + offset, 110, 2):
            site.spamd.send(ham(number))
            site.spamd.send(ham(number + 100))
            site.spamd.send(spam(number))
        resting.resume()
    wanted = {"ham": before[b"ham"] + 20, "spam": before[b"spam"] + 10}

    def totals():
        return {
            labels["verdict"]: n for labels, n in site.prometheus.query("sum by (verdict) (spamd_messages_total) > 0")
        }

    wait_for(lambda: totals() == wanted, what=wanted)
    assert site.spamd.metric("spamd_message_score_count") == len(site.hop.messages)
    promtool("check", "metrics", stdin=site.spamd.get("/metrics"))


def test_the_manual_and_the_rules_name_the_metrics_that_there_are(site):
    exposed = set(re.findall(r"# TYPE (\w+)", site.spamd.get("/metrics"))) | {"spamd_connections_refused_total"}
    assert set(re.findall(r"\| `(spamd_\w+)", (ROOT / "docs/operating.md").read_text())) == exposed
    assert set(re.findall(r"spamd_\w+", RULES.read_text())) <= exposed
    ((_, lag),) = site.prometheus.query("time() - spamd_mirror_synced_timestamp_seconds")
    assert lag < 60


def test_every_grafana_query_returns_data(site):
    site.spamd.send(ham(300))
    for panel in json.loads(GRAFANA.read_text())["panels"]:
        for target in panel["targets"]:
            query = target["expr"].replace("$instance", ".+").replace("$__rate_interval", "5m")
            wait_for(
                lambda q=query: (found := site.prometheus.query(q)) and all(math.isfinite(n) for _, n in found),
                what=query,
            )


def test_a_move_to_junk_shows_on_the_page(site, visit):
    page = visit(site.spamd)
    expect(page.locator("#accounts .badge")).to_have_text("watching")
    site.spamd.send(ham(400))
    site.dovecot.deliver(site.hop.messages[-1])
    site.dovecot.move(ham(400), "INBOX", "Junk")
    expect(page.locator("#model")).to_contain_text("moved by alice")
    expect(page.locator("#accounts")).to_contain_text("last lesson spam")
    expect(page.locator("#total-corrected")).to_contain_text("1 missed, 0 rescued")
    assert page.complaints == []


@pytest.mark.parametrize(
    ("server", "part", "name", "alert"),
    [
        ("redis", "redis", "Redis", "SpamdRedisDown"),
        ("hop", "next hop", "next hop", "SpamdNextHopDown"),
        ("dovecot", "imap", "IMAP", "SpamdImapFailing"),
    ],
)
def test_the_page_doctor_and_an_alert_name_the_part_that_stopped(site, visit, server, part, name, alert):
    spamd, page = site.spamd, visit(site.spamd)
    expect(page.locator("#headline")).to_contain_text("All is well")
    getattr(site, server).stop()
    try:
        expect(page.locator("#health.failure #headline")).to_contain_text(name)
        expect(page.locator("#fix")).to_be_visible()
        wait_for(lambda: site.prometheus.alerts() == {alert}, what=alert)
        assert set(re.findall(r"^FAILED +(next hop|\w+)", spamd.run("doctor", exit_code=1).stdout, re.M)) == {part}
        if server == "hop":
            with pytest.raises(urllib.error.HTTPError, match="503"):
                spamd.get("/readyz")
            with pytest.raises(smtplib.SMTPException, match=r"\(4\d\d,"):
                spamd.send(spam(500))
        else:
            assert spamd.get("/readyz") == "ok\n"
            spamd.send(spam(500))
            assert b"verdict=spam" in site.hop.messages[-1]
        assert spamd.get("/healthz") == "ok\n"
    finally:
        getattr(site, server).start()
    expect(page.locator("#headline")).to_contain_text("All is well", timeout=90_000)
    wait_for(lambda: not site.prometheus.alerts(), what="the alert to end")
    assert all("503" in complaint for complaint in page.complaints)  # a list that was asked for as Redis went
