"""The snippets in docs/operating.md."""

import re
from pathlib import Path

from spamd.config.load import Sources, load
from spamd.config.web import History
from tests.support.samples import ham
from tests.support.system import wait_for

MANUAL = (Path(__file__).parents[2] / "docs/operating.md").read_text()


def snippets(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", MANUAL, re.S))


def test_its_settings_are_valid_and_those_of_the_history_are_the_defaults(tmp_path):
    (tmp_path / "config.toml").write_text(snippets("toml"))
    assert load(Sources(tmp_path / "config.toml"), {}).history == History()


def test_its_commands_run_and_its_log_line_has_the_real_fields(make_spamd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spamd = make_spamd().train(each=25).start()
    for line in snippets("sh").splitlines():
        spamd.run(*line.split()[1:])
    spamd.send(ham(100))
    logged = wait_for(lambda: re.search(r"message id=.*\n", spamd.log()))[0]
    assert re.findall(r" (\w+)=", logged) == re.findall(r" (\w+)=", snippets("text").splitlines()[0])
