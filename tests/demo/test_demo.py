import json
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request
from random import Random

from spamd.demo.samples import sample
from tests.support.system import accepts, free_port, need, stop, wait_for

DEMO = [sys.executable, "-m", "spamd", "demo"]


def test_sample_mail_keeps_to_example_domains_and_has_every_blank_filled():
    chance = Random(0)
    for mail in (sample(chance) for _ in range(400)):
        assert not re.search(rb"[{|}#]", mail.raw)
        for host in re.findall(rb"(?:@|//)([\w.-]+\w)", mail.raw.replace(b"=\r\n", b"")):
            assert re.search(rb"(^|\.)example(\.com|\.net|\.org)?$|^203\.0\.113\.", host), host


def test_the_demo_shows_mail_and_reports_then_leaves_nothing(tmp_path):
    need("redis-server")
    port, output, scratch, state = free_port(), tmp_path / "output", tmp_path / "tmp", tmp_path / "state"
    scratch.mkdir()
    environment = os.environ | {"TMPDIR": str(scratch), "SPAMD_REDIS__URL": f"unix://{tmp_path}/no-redis"}
    with output.open("w") as file:
        command = [*DEMO, "--web", f"127.0.0.1:{port}", "--state-dir", state]
        demo = subprocess.Popen(command, stdout=file, stderr=file, env=environment)
    try:
        wait_for(lambda: "learned" in output.read_text() or demo.poll() is not None, 120, "a report")
        assert f"The dashboard is at http://127.0.0.1:{port}/" in output.read_text()

        def overview():
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/overview?span=week") as response:
                return json.load(response)

        wait_for(lambda: overview()["model"]["last_lesson"]["source"] == "move")
        assert overview()["headline"]["level"] == "ok"
        series = overview()["stored"]["chart"]["series"]
        assert all(series["ham"]) and all(series["spam"])
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0, output.read_text()
    finally:
        stop(demo)
    assert (list(scratch.iterdir()), state.exists(), accepts(port)) == ([], False, False)


def test_a_port_in_use_is_one_line():
    need("redis-server")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = subprocess.run([*DEMO, "--web", f"127.0.0.1:{taken.getsockname()[1]}"], capture_output=True, text=True)
    assert done.returncode == 1
    assert re.fullmatch(r"spamd: can't listen on .*: the port is in use; .*", done.stderr.splitlines()[-1])
