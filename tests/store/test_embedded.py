import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from spamd.config import Config
from spamd.errors import StoreError
from spamd.store.connection import connect
from tests.support.samples import ham, spam
from tests.support.system import need_root, wait_for


def pid_of(connection):
    with connection.use() as client:
        return client.info("server")["process_id"]


def test_users_share_one_server_and_the_last_one_out_stops_it(tmp_path):
    config = Config(state_dir=tmp_path)
    with connect(config) as first:
        with connect(config) as second:
            assert (pid := pid_of(second)) == pid_of(first)
        assert pid_of(first) == pid
        assert not psutil.Process(pid).net_connections("inet")
    assert not psutil.pid_exists(pid)


def test_commands_started_together_each_keep_their_lesson(make_spamd):
    spamd = make_spamd()
    commands = [spamd.command("train", "--spam", spamd.write(f"m{n}", [spam(n)])) for n in range(5)]
    assert [process.wait() for process in [subprocess.Popen(command) for command in commands]] == [0] * 5
    assert spamd.status()["lessons"] == {"ham": 0, "spam": 5}
    assert not (spamd.state / "redis" / "pid").exists()


def test_a_state_folder_too_deep_for_a_socket_works(tmp_path):
    with connect(Config(state_dir=tmp_path / ("deep" * 40))) as connection:
        assert pid_of(connection)


def test_without_a_server_program_the_error_names_the_command(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(StoreError, match=r"run `.*install -y redis-server`"), connect(Config(state_dir=tmp_path)):
        pass


def test_a_killed_server_is_started_again_with_its_model(make_spamd):
    spamd = make_spamd().train().start()
    psutil.Process(int((spamd.state / "redis" / "pid").read_text())).kill()
    spamd.send(ham(100))
    wait_for(lambda: "started again" in spamd.log())
    assert spamd.status()["lessons"] == {"ham": 60, "spam": 60}


def test_the_file_stays_short_though_the_server_only_runs_for_commands(tmp_path):
    for _ in range(6):
        with connect(Config(state_dir=tmp_path)) as connection, connection.use() as client:
            client.set("table", os.urandom(4 << 20))
    assert sum(file.stat().st_size for file in tmp_path.rglob("*.aof")) < 14 << 20


@pytest.mark.parametrize("name", ["short", "deep" * 40])
def test_root_leaves_a_service_users_folder_usable_by_that_user(name):
    need_root("to act for another user")
    state = Path(tempfile.mkdtemp(name))
    try:
        shutil.chown(state, "nobody")
        with connect(Config(state_dir=state)) as connection:
            assert psutil.Process(pid_of(connection)).username() == "nobody"
        assert {path.owner() for path in state.rglob("*")} == {"nobody"}
    finally:
        shutil.rmtree(state)
