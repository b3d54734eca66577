import json
import mailbox
import os
import re
import signal
import smtplib
import socket
import subprocess
import sys
import time

import psutil
import pytest

from spamd.config.load import DEFAULT_FILE
from tests.support.samples import GTUBE_LINE, gtube, ham, spam
from tests.support.system import accepts, free_port, need, stop, wait_for


def relayed(spamd, message):
    """The verdict and the score that the relay gives."""
    before = spamd.log().count(" verdict=")
    spamd.send(message)
    found = wait_for(lambda: re.findall(r" verdict=(\w+) score=(\S+)", spamd.log())[before:])
    return found[0][0], float(found[0][1])


def workers(spamd):
    def is_worker(child):
        return child.status() != psutil.STATUS_ZOMBIE and "spamd.daemon.worker" in child.cmdline()

    return list(filter(is_worker, psutil.Process(spamd.process.pid).children()))


def in_state(spamd, state):
    return wait_for(lambda: spamd.metric("spamd_redis_state", state=state), what=f"Redis to be {state}")


def test_with_no_configuration_swaks_mail_lands_in_the_inbox_and_junk(tmp_path):
    listen, log = f"127.0.0.1:{free_port()}", tmp_path / "log"
    if DEFAULT_FILE.exists():
        pytest.skip(f"needs a machine with no {DEFAULT_FILE}")
    flags = ["--state-dir", tmp_path, "--listen", listen, "--web", f"127.0.0.1:{free_port()}"]
    swaks = [need("swaks"), "--server", listen, "--from", "a@example.net", "--to", "b@example.org", "--silent"]
    process = subprocess.Popen([sys.executable, "-m", "spamd", "serve", *flags], stderr=log.open("w"))
    try:
        wait_for(lambda: "try it" in log.read_text(), 60)
        subprocess.run(swaks, check=True)
        subprocess.run([*swaks, "--body", GTUBE_LINE], check=True)
    finally:
        stop(process)
    assert process.returncode == 0
    assert all(text in log.read_text() for text in (listen, f"{tmp_path}/Maildir", "not ready", "spamd train"))
    inbox = mailbox.Maildir(tmp_path / "Maildir")
    assert [message["X-Spam-Flag"] for folder in (inbox, inbox.get_folder("Junk")) for message in folder] == [
        None,
        "YES",
    ]


def test_a_configuration_file_must_name_the_next_hop(make_spamd):
    assert "smtp.next_hop is missing" in make_spamd(smtp={"next_hop": None}).run("serve", exit_code=2).stderr


def test_a_port_in_use_is_one_line(make_spamd):
    spamd = make_spamd()
    with socket.create_server(("127.0.0.1", spamd.web_port)):
        (line,) = spamd.run("serve", exit_code=1).stderr.splitlines()
    assert f"127.0.0.1:{spamd.web_port}: the port is in use" in line


def test_each_message_gets_one_log_line(make_spamd):
    with make_spamd(log={"format": "json"}) as spamd:
        spamd.send(gtube())
    (line,) = [line for line in map(json.loads, spamd.log().splitlines()) if line["event"] == "message"]
    assert line.keys() >= {"id", "score", "ms"}
    assert (line["from"], line["to"], line["verdict"]) == ("<sender@example.net>", "<user@example.org>", "spam")
    assert line["reply"].startswith("250")


def test_a_lesson_on_one_node_changes_the_others_score(make_spamd, redis_server):
    first, second = (make_spamd(redis={"url": redis_server.url}) for _ in range(2))
    first.train().start()
    _, before = relayed(second.start(), ham(100))
    first.run("train", "--spam", "-", stdin=ham(100))
    wait_for(lambda: relayed(second, ham(100))[1] > before)


def test_train_started_with_serve_shares_its_redis(make_spamd):
    spamd = make_spamd().start(wait=False).train()
    wait_for(lambda: "listening on" in spamd.log(), 60)
    wait_for(lambda: relayed(spamd, spam(100))[0] == "spam")
    assert "started again" not in spamd.log()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_after_a_stop_or_a_kill_the_model_is_whole_and_nothing_is_left_running(make_spamd, how):
    spamd = make_spamd().start().train()
    wait_for(lambda: spamd.metric("spamd_model_ready"))
    before, left = spamd.scan("-", stdin=spam(100)), psutil.Process(spamd.process.pid).children()
    spamd.process.send_signal(how)
    spamd.process.wait()
    assert relayed(spamd.start(), spam(100))[0] == "spam"
    assert spamd.scan("-", stdin=spam(100)) == before
    spamd.stop()
    assert "error" not in spamd.log()
    wait_for(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in left))


def test_sigterm_finishes_the_mail_in_flight(make_spamd):
    spamd = make_spamd().start()
    client = smtplib.SMTP("127.0.0.1", spamd.port, "client.example.net", timeout=30)
    client.ehlo(), client.mail("a@example.net"), client.rcpt("b@example.org"), client.docmd("DATA")
    client.send(ham())
    spamd.process.terminate()
    wait_for(lambda: not accepts(spamd.port))
    client.send(b".\r\n")
    assert client.getreply()[0] == 250
    assert spamd.process.wait(30) == 0
    assert len(mailbox.Maildir(spamd.maildir)) == 1


def test_a_killed_worker_is_replaced_and_its_counts_are_kept(make_spamd):
    spamd = make_spamd(smtp={"workers": 2}).start()
    relayed(spamd, ham())
    for worker in workers(spamd):
        worker.kill()
        worker.wait(30)
    relayed(spamd, ham(1))
    wait_for(lambda: spamd.metric("spamd_workers") == 2 == spamd.metric("spamd_worker_restarts_total"))
    assert spamd.metric("spamd_messages_total") == 2


def test_sighup_reloads_the_policy_and_keeps_the_old_one_if_the_new_is_invalid(make_spamd):
    spamd = make_spamd().start()
    spamd.configure(policy={"block_senders": ["example.net"]}, smtp={"workers": 3})
    spamd.process.send_signal(signal.SIGHUP)
    wait_for(lambda: relayed(spamd, ham())[0] == "spam")
    wait_for(lambda: "changes to smtp.workers are waiting; restart spamd" in spamd.log())
    spamd.configure(policy={"block_senders": [], "spam_scor": 4})
    spamd.process.send_signal(signal.SIGHUP)
    wait_for(lambda: re.search("old configuration is kept.*did you mean spam_score", spamd.log()))
    (worker,) = workers(spamd)
    worker.kill()  # its replacement must get the last good configuration too
    worker.wait(30)
    assert relayed(spamd, ham())[0] == "spam"


def test_systemd_hears_ready_watchdog_reloading_and_stopping(make_spamd):
    name = f"spamd-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" + name)
        systemd.settimeout(60)
        spamd = make_spamd().start(wait=False, env={"NOTIFY_SOCKET": "@" + name, "WATCHDOG_USEC": "30000000"})

        def news():
            return next(text for text in iter(lambda: systemd.recv(999), None) if text != b"WATCHDOG=1").split(b"\n")[0]

        assert news() == b"READY=1"
        assert systemd.recv(999) == b"WATCHDOG=1"
        spamd.process.send_signal(signal.SIGHUP)
        assert (news(), news()) == (b"RELOADING=1", b"READY=1")
        spamd.process.terminate()
        assert news() == b"STOPPING=1"


def test_without_redis_at_the_start_mail_flows_unscanned_until_it_is_back(make_spamd, redis_server):
    spamd = make_spamd(redis={"url": redis_server.url}).train()
    redis_server.stop()
    assert relayed(spamd.start(), spam(100))[0] == "unscanned"
    assert "is unreachable" in spamd.log()
    assert spamd.get("/readyz")
    redis_server.start()
    wait_for(lambda: relayed(spamd, spam(100))[0] == "spam")


def test_whatever_state_redis_is_in_it_is_noticed_and_mail_is_scored(make_spamd, redis_server):
    sampling = {"ham_sample_interval": 0.1, "ham_sample_per_hour": 10**6}
    spamd, client = make_spamd(redis={"url": redis_server.url}, learning=sampling).train(), redis_server.client
    older = {key: client.dump(key) for key in client.scan_iter()}
    spamd.run("train", "--spam", "-", stdin=spam(99))
    spamd.start()

    def go_back():
        writes = client.pipeline().flushall()
        for key, value in older.items():
            writes.restore(key, 0, value)
        writes.execute()

    faults = [
        ("full", lambda: client.config_set("maxmemory", 1), lambda: client.config_set("maxmemory", 0)),
        ("read_only", lambda: client.replicaof("127.0.0.1", free_port()), lambda: client.replicaof("no", "one")),
        ("unreachable", redis_server.stop, redis_server.start),
        ("older", go_back, lambda: None),
        ("empty", client.flushall, lambda: None),
    ]
    for state, cause, cure in faults:
        cause()
        in_state(spamd, state)
        assert relayed(spamd, spam(100))[0] == "spam", state
        cure()
    deadline = time.monotonic() + 1  # ten batches of the sample, none of which may found a new model
    while time.monotonic() < deadline:
        relayed(spamd, ham(200))
    assert not client.exists("spamd:model")
    spamd.train()
    in_state(spamd, "ok")


def test_the_relay_learns_a_bounded_sample_of_good_mail_once_ready_and_a_report_overrides_it(make_spamd):
    spamd = make_spamd(learning={"ham_sample_interval": 0.5, "ham_sample_per_hour": 7200}).start()
    started = time.monotonic()
    spamd.send(ham(99))
    spamd.train()
    wait_for(lambda: relayed(spamd, spam(100))[0] == "spam")
    for number in range(100, 200):
        spamd.send(ham(number))
    wait_for(lambda: spamd.metric("spamd_lessons_total", source="sample"))
    lessons = spamd.status()["lessons"]
    assert lessons["spam"] == 60 < lessons["ham"] <= 61 + 2 * (time.monotonic() - started)
    assert spamd.run("forget", "-", stdin=ham(99)).stdout.startswith("0 forgotten")
    assert "1 of them corrected" in spamd.run("train", "--spam", "-", stdin=ham(100)).stdout
