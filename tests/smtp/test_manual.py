"""The snippets in docs/deploying.md."""

import re
import sys
import textwrap
from pathlib import Path

import pytest

from spamd.config.load import Sources, load
from tests.support.dovecot import Dovecot
from tests.support.postfix import Postfix
from tests.support.product import Spamd
from tests.support.system import need, wait_for

PAGE = (Path(__file__).parents[2] / "docs/deploying.md").read_text()


def snippets(language):
    return [textwrap.dedent(text) for text in re.findall(f"(?s)```{language}\n(.*?) *```", PAGE)]


@pytest.mark.parametrize("text", snippets("toml"))
def test_each_configuration_is_valid(tmp_path, text):
    (tmp_path / "config.toml").write_text(text)
    assert load(Sources(tmp_path / "config.toml"), {}).smtp.next_hop


def test_the_steps_put_spamd_between_postfix_and_dovecot_and_take_it_out_again(tmp_path):
    need("swaks")
    with Dovecot(folders={}, settings="!include_try $FOLDER/conf.d/*.conf") as dovecot:
        (dovecot.folder / "conf.d").mkdir()
        postfix, spamd = Postfix(delivery=f"lmtp:inet:127.0.0.1:{dovecot.lmtp_port}"), Spamd(tmp_path)
        spamd.config.unlink()
        program = f"{sys.executable} -m spamd"
        places = f"--config {spamd.config} --state-dir {spamd.state} --web 127.0.0.1:{spamd.web_port}"
        ports = f"--listen 127.0.0.1:{spamd.port} --next-hop smtp://127.0.0.1:{postfix.return_port}"
        ours = {  # the manual's machine, and this test's; the servers are restarted where it reloads them
            "spamd init": f"CONFIG_FILE={dovecot.folder}/dovecot.conf {program} init {places} {ports}",
            "spamd doctor": f"{program} doctor --config {spamd.config}",
            "/etc/spamd-relay": str(tmp_path),
            "/etc/dovecot": str(dovecot.folder),
            "sievec": f"sievec -c {dovecot.folder}/dovecot.conf",
            "127.0.0.1:25": f"127.0.0.1:{postfix.port}",
            "postfix reload": "",
            "doveadm reload": "",
        }

        def here(text):
            return re.sub("|".join(ours), lambda found: ours[found[0]], text)

        def follow(step):
            postfix.run("sh", "-ec", f"exec 2>&1\n{here(step)}")

        init, wire, sieve, check, undo = snippets("sh")
        follow(init)
        assert "  sieve_before2 = " in (tmp_path / "99-spamd.conf").read_text()  # this Dovecot has a sieve_before
        (tmp_path / "99-spamd.conf").write_text(here((tmp_path / "99-spamd.conf").read_text()))
        follow(wire), follow(sieve)
        dovecot.stop(), dovecot.start()
        with spamd, postfix:
            follow(check)
            assert wait_for(lambda: dovecot.messages("alice", "Junk"))
            postfix.stop()
            follow(undo.replace("smtp/inet", f"127.0.0.1:{postfix.port}/inet"))
            postfix.start()
            follow(check)
            (unfiltered,) = wait_for(lambda: dovecot.messages("alice")).values()
    assert b"X-Spam" not in unfiltered
