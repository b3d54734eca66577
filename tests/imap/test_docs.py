"""The snippets in docs/learning.md."""

import re
import tomllib
from pathlib import Path

import pytest

from tests.imap.site import SPAM
from tests.support.samples import spam

PAGE = (Path(__file__).parents[2] / "docs/learning.md").read_text()


@pytest.mark.parametrize("snippet", re.findall(r"```toml\n(.*?)```", PAGE, re.S), ids=["one", "master", "reports"])
def test_each_block_learns_once_it_names_this_server(dovecot, user, learn, tmp_path, snippet):
    (block,) = tomllib.loads(snippet)["imap"]
    (accounts := tmp_path / "accounts").write_text(user.name)
    ours = dovecot.master_block(accounts_file=accounts) if "accounts_file" in block else user.block()
    block |= {key: ours[key] for key in block.keys() & ours.keys()}
    site = learn(block | {"port": dovecot.tls_port, "ca_file": dovecot.ca_file})
    assert site.taught(user.has(spam(), block.get("spam_report_folders", ["Junk"])[0])) == SPAM


def test_the_master_users_passdb_is_the_one_that_the_tests_use(dovecot):
    snippet = re.search(r"```\n(passdb.*?)```", PAGE, re.S)[1]
    assert snippet.replace("/etc/dovecot", str(dovecot.folder)) in (dovecot.folder / "dovecot.conf").read_text()
