import json
import re
import tomllib
from pathlib import Path

from spamd.features import FIELDS

PAGE = (Path(__file__).parents[2] / "docs" / "features.md").read_text("utf-8")


def snippet(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.S)[1]


def test_the_page_lists_every_field():
    table = PAGE.partition("## Fields")[2].partition("\n## ")[0]
    assert tuple(re.findall(r"^\| `(\w+)` \|", table, re.M)) == FIELDS


def test_the_pages_command_settings_and_lexicon_work(make_spamd, mail, tmp_path):
    _, command, name = snippet("sh").split()
    (lexicon := tmp_path / "lexicon.txt").write_text(snippet("text"))
    headers = "X-Gateway-Verdict: bad", "Authentication-Results: mx.example.org; spf=fail"
    (tmp_path / name).write_bytes(mail("Purple gnomes!", *headers))
    spamd = make_spamd(features=tomllib.loads(snippet("toml"))["features"] | {"lexicon_file": str(lexicon)})
    printed = spamd.run(command, tmp_path / name).stdout
    assert "lexicon: purple gnomes" in json.loads(printed)["style"]
    assert "[spf fail]" in printed
    assert "gateway" not in printed
