import os
import pty
import subprocess
import sys
import termios
import threading

import pytest

from spamd.cli import COMMANDS
from tests.support.samples import gtube, ham, spam
from tests.support.system import free_port


@pytest.fixture
def spamd(make_spamd):
    return make_spamd()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_the_common_options(spamd, command):
    assert all(flag in spamd.run(command, "--help").stdout for flag in ("--config", "--state-dir", "--redis"))


def test_an_option_before_the_command_is_told_where_to_go():
    done = subprocess.run([sys.executable, "-m", "spamd", "--config", "F", "status"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (
        2,
        "spamd: options go after the command; write spamd status --config ...\n",
    )


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "spamd", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "argparse" in imports
    assert not any(name in imports for name in ("numpy", "redis", "asyncio"))


def test_train_counts_learned_known_and_unreadable_and_goes_on(spamd):
    folder = spamd.write("spam", [spam(0), b"", spam(1), gtube(), spam(0)])
    done = spamd.run("train", "--spam", folder, "--ham", "-", stdin=ham())
    assert done.stdout == "3 learned, 1 already known, 2 unreadable\n"
    assert "00001.eml" in done.stderr
    assert "GTUBE" in done.stderr
    assert (spamd.status()["ready"], spamd.status()["lessons"]) == (False, {"ham": 1, "spam": 2})


def test_train_warns_of_swapped_folders_and_not_of_the_right_ones(spamd):
    maildir, junk = spamd.write("mail", [ham(0)]), spamd.write("mail/.Junk", [spam(0), spam(1)])
    said = spamd.run("train", "--spam", maildir, "--ham", junk).stderr
    assert "names a Junk folder" in said
    assert "2 messages came as both spam and ham" in said
    assert "warning" not in spamd.run("train", "--spam", junk, "--ham", maildir).stderr
    assert spamd.status()["lessons"] == {"ham": 1, "spam": 2}
    assert "warning" not in spamd.run("train", "--ham", junk / "00000.eml").stderr


def test_train_shows_a_progress_bar_on_a_terminal(spamd):
    terminal, device = pty.openpty()
    termios.tcsetwinsize(device, (24, 80))
    subprocess.run(spamd.command("train", "--spam", spamd.write("spam", [spam()])), stderr=device, check=True)
    assert b"learning:   0%|" in os.read(terminal, 10000)


def test_a_message_counts_once_can_be_corrected_and_can_be_forgotten(spamd):
    spamd.run("train", "--spam", "-", stdin=spam())
    stamped = spamd.run("scan", "--stamp", stdin=spam().replace(b"\r\n", b"\n")).stdout.encode()
    assert spamd.run("train", "--ham", "-", stdin=stamped).stdout.startswith("1 learned (1 of them corrected)")
    assert spamd.status()["lessons"] == {"ham": 1, "spam": 0}
    assert spamd.run("forget", spamd.write("two", [spam(), ham()])).stdout == "1 forgotten, 1 not known, 0 unreadable\n"
    assert spamd.status()["lessons"] == {"ham": 0, "spam": 0}


def test_many_messages_keep_their_labels_and_their_order(spamd):
    folder = spamd.write("mixed", [(ham, spam)[n % 3 == 0](n) for n in range(450)])
    (folder.parent / "index").write_text(
        "".join(f"{'ham' if n % 3 else 'spam'} mixed/{n:05}.eml\n" for n in range(450))
    )
    spamd.run("train", "--index", folder.parent / "index")
    assert spamd.status()["lessons"] == {"ham": 300, "spam": 150}
    expected = [(f"{folder}/{n:05}.eml", n % 3 == 0) for n in range(450)]
    assert [(result["path"], result["score"] > 0) for result in spamd.scan(folder)] == expected


def test_scan_explains_with_shares_that_add_up(spamd):
    results = spamd.train().scan("--explain", spamd.write("new", [spam(100), ham(100), gtube()]))
    assert [result["verdict"] for result in results] == ["spam", "ham", "spam"]
    for result in results:
        assert sum(result["shares"].values()) == pytest.approx(result["score"])
    assert results[0]["clues"][0]["score"] > 0 > results[1]["clues"][0]["score"]
    assert "policy" in results[2]["shares"]
    assert "strongest clues" in spamd.run("scan", "--explain", "-", stdin=spam(100)).stdout


def test_stamp_tags_a_piped_message_and_loses_none_without_redis(spamd):
    head, _, rest = spamd.run("scan", "--stamp", stdin=b"X-Spam-Flag: NO\r\n" + gtube()).stdout.partition("From:")
    assert (head.count("X-Spam-Flag"), "From:" + rest) == (1, gtube().decode())
    assert head.startswith("X-Spam-Flag: YES\r\n")
    tagged = spamd.run("scan", "--stamp", "--redis", f"redis://127.0.0.1:{free_port()}", stdin=ham()).stdout
    assert "verdict=unscanned" in tagged
    assert tagged.endswith(ham().decode())


@pytest.mark.parametrize(
    "text", ["[smtp", "[features]\nlexicon_file = 'absent'", "[redis]\nurl = 'redis://?colour=red'"]
)
def test_stamp_loses_no_message_to_a_faulty_configuration(spamd, text):
    spamd.config.write_text(text.replace("//?", f"//127.0.0.1:{free_port()}?"))
    done = spamd.run("scan", "--stamp", "--state-dir", spamd.state, stdin=b"X-Spam-Flag: YES\r\n" + ham())
    assert done.stdout.startswith("X-Spam-Status: No, score=0.0 required=5.0 verdict=unscanned")
    assert done.stdout.endswith(ham().decode())
    assert "X-Spam-Flag" not in done.stdout
    assert done.stderr.startswith("spamd: the message passes unscanned: ")


@pytest.mark.parametrize(
    ("arguments", "exit_code", "cause"),
    [
        (["train", "--spam", "/no/such/path"], 2, "/no/such/path"),
        (["train", "--index", "/no/such/index"], 2, "/no/such/index"),
        (["train"], 2, "give --spam"),
        (["train", "Maildir"], 2, "put --spam or --ham before it"),
        (["train", "--spam", "mail", "--ham", "./mail/"], 2, "both --spam and --ham"),
        (["scan", "/no/such/path"], 2, "/no/such/path"),
        (["scan", "--stamp", "/no/such/path"], 2, "/no/such/path"),
        (["forget"], 2, "--account"),
        (["forget", "--account", "nobody"], 1, "spamd status"),
        (["restore", "/no/such/file"], 2, "/no/such/file"),
        (["backup", "/no/such/folder/file"], 1, "choose a folder"),
        (["status", "--config", "/no/such/file"], 2, "check the path"),
        (["status", "--state-dir", "/dev/null/state"], 1, "sudo or as the folder's owner, or name another folder"),
        (["status", "--redis", "redis://:secret@127.0.0.1:1"], 1, "Redis at redis://127.0.0.1:1 is unreachable"),
        (["status", "--redis", "redis://127.0.0.1:1?colour=red"], 2, "redis.url"),
        (["serve", "--listen", "everywhere"], 2, "--listen: smtp.listen"),
    ],
)
def test_bad_input_gets_one_line_with_the_cause_and_the_fix(spamd, arguments, exit_code, cause):
    done = spamd.run(*arguments, exit_code=exit_code)
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert "; " in line
    assert "secret" not in line
    assert not done.stdout


def test_a_backup_made_under_load_restores_to_identical_scores_and_can_forget(make_spamd, redis_server, tmp_path):
    busy = make_spamd(learning={"ham_sample_interval": 0.1, "ham_sample_per_hour": 10**6}).train().start()
    done = threading.Event()

    def send():
        for number in range(100, 5000):
            busy.send(ham(number))
            if done.is_set():
                return

    sender = threading.Thread(target=send)
    sender.start()
    busy.run("backup", tmp_path / "under-load")
    done.set()
    sender.join()
    busy.stop()
    busy.run("backup", tmp_path / "at-rest")
    fresh, probes = make_spamd(redis={"url": redis_server.url}), busy.write("probes", [spam(9000), ham(9000)])
    fresh.run("restore", tmp_path / "under-load")
    assert [result["verdict"] for result in fresh.scan(probes)] == ["spam", "ham"]
    fresh.run("restore", tmp_path / "at-rest")
    assert fresh.scan(probes) == busy.scan(probes)
    assert fresh.run("forget", "-", stdin=spam(0)).stdout.startswith("1 forgotten")


def test_a_damaged_or_newer_backup_leaves_the_model_untouched(spamd, tmp_path):
    spamd.train().run("backup", file := tmp_path / "backup")
    good, before = file.read_bytes(), spamd.status()
    for data, cause in [
        (good[:-99], "damaged"),
        (good.replace(b" 1\n", b" 2\n", 1), "upgrade"),
        (ham(), "not a spamd"),
    ]:
        file.write_bytes(data)
        assert cause in spamd.run("restore", file, exit_code=1).stderr
    assert spamd.status() == before


def test_a_backup_of_no_model_does_not_replace_a_good_one(spamd, tmp_path):
    (file := tmp_path / "backup").write_bytes(b"precious")
    assert "holds no model" in spamd.run("backup", file, exit_code=1).stderr
    assert file.read_bytes() == b"precious"


def test_doctor_names_each_failure_with_its_fix(make_spamd, redis_server):
    spamd = make_spamd(redis={"url": redis_server.url}).train().start()
    assert "All is well" in spamd.run("doctor").stdout
    redis_server.client.config_set("maxmemory-policy", "allkeys-lru", "appendonly", "no")
    spamd.configure(smtp={"next_hop": f"smtp://127.0.0.1:{free_port()}"})
    report = spamd.run("doctor", exit_code=1).stdout
    assert all(
        text in report for text in ("appendonly yes", "noeviction", "FAILED   next hop", "2 failures and 1 warning")
    )
