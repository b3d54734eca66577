import os
import re
import subprocess

import pytest

from spamd.cli import doctor, make_parser
from spamd.deploy import shipped
from tests.support.dovecot import Dovecot
from tests.support.next_hop import NextHop
from tests.support.system import free_port, need, wait_for


def test_a_daemon_that_is_not_running_is_a_warning(make_spamd):
    spamd = make_spamd()
    report = spamd.run("doctor").stdout
    assert re.search(rf"warning +relay +spamd does not answer on 127.0.0.1:{spamd.port}.*\n +fix: .*systemctl", report)
    with NextHop() as other:
        spamd.configure(smtp={"listen": f"127.0.0.1:{other.port}"})
        assert re.search(r"warning +relay .*is not spamd.*hop.example.org", spamd.run("doctor").stdout)


@pytest.mark.parametrize("script", ["after-queue", "before-queue", "lmtp"])
def test_a_postfix_that_does_not_send_to_an_installed_spamd_is_a_warning(
    make_spamd, tmp_path, monkeypatch, capsys, script
):
    monkeypatch.setenv("PATH", os.path.dirname(need("postconf", "postfix")), prepend=os.pathsep)  # noqa: PTH120
    monkeypatch.setenv("MAIL_CONFIG", str(tmp_path))
    spamd = make_spamd()
    (tmp_path / "main.cf").write_text("compatibility_level = 3.6\n")
    (tmp_path / "master.cf").write_text("smtp inet n - n - - smtpd\n")

    def is_warned():
        assert doctor.run(make_parser("doctor").parse_args(["doctor", "--config", str(spamd.config)])) == 0
        return "nothing in Postfix" in capsys.readouterr().out

    assert not is_warned()
    monkeypatch.setattr(doctor, "SYSTEM_FOLDER", tmp_path)
    assert is_warned()
    lines = shipped(f"config/postfix/{script}.sh").read_text().replace("10025", str(spamd.port))
    subprocess.run(["sh", "-c", lines], check=True)
    assert not is_warned()


def test_what_fails_only_in_the_daemon_is_shown(make_spamd, tmp_path):
    (wrong := tmp_path / "password").write_text("wrong\n")
    with Dovecot() as dovecot, make_spamd(imap=[dovecot.block(password_file=wrong)]) as spamd:
        wait_for(lambda: [account["state"] for account in spamd.status()["imap"]] == ["refused"])
        spamd.configure(imap=[dovecot.block()])  # which doctor reads, and the daemon has not
        (failure,) = re.findall("FAILED.*", spamd.run("doctor", exit_code=1).stdout)
    assert "in the running daemon, IMAP account alice" in failure


def test_a_users_own_configuration_is_pointed_at(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("spamd.config.load.DEFAULT_FILE", tmp_path / "absent")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("SPAMD_SMTP__LISTEN", f"127.0.0.1:{free_port()}")
    (own := tmp_path / "spamd-relay/config.toml").parent.mkdir()
    own.touch()
    doctor.run(make_parser("doctor").parse_args(["doctor", "--state-dir", str(tmp_path / "state")]))
    assert f"--config {own}" in capsys.readouterr().out
