import dataclasses
import re
import tomllib
from pathlib import Path

import pytest

from spamd.config import Config, reference
from spamd.config.load import Sources, load

ROOT = Path(__file__).parents[2]


def loaded(tmp_path, text):
    (tmp_path / "config.toml").write_text(text)
    return load(Sources(tmp_path / "config.toml"), {})


@pytest.mark.parametrize("path", reference.files(), ids=str)
def test_the_generated_files_are_current(path):
    is_current = (ROOT / path).read_text(encoding="utf-8") == reference.files()[path]
    assert is_current, "run: python -m spamd.config.reference"


def test_the_example_is_valid_and_its_commented_defaults_are_the_defaults(tmp_path):
    text = reference.example()
    shipped = loaded(tmp_path, text)
    assert (str(shipped.state_dir), str(shipped.smtp.next_hop)) == tuple(reference.EXAMPLE.values())
    uncommented, count = re.subn(r"(?m)^# (\w+ = .*)(?<!an example)$", r"\1", text.partition("# [[imap]]")[0])
    assert count > 20
    assert loaded(tmp_path, uncommented) == shipped


def test_every_key_is_in_both_with_a_value_to_show():
    tables = tomllib.loads(re.sub(r"(?m)^# ", "", reference.example()))
    tables["imap"] = tables["imap"][0]
    assert tables.keys() == {field.name for field in dataclasses.fields(Config)}
    for field in dataclasses.fields(Config)[1:]:
        keys = getattr(field.type, "__args__", [field.type])[0].__dataclass_fields__
        assert tables[field.name].keys() == keys.keys()
        assert "None" not in tables[field.name].values(), "a setting with no default needs an example"
        assert all(f"| `{key}` |" in reference.manual() for key in keys)


def test_settings_survive_quoting(tmp_path):
    folder = '/srv/"post" \\ büro'
    imap = {"imap.host": "::1", "imap.user": "ann", "imap.password_file": "credential:imap"}
    config = loaded(tmp_path, reference.example({"state_dir": Path(folder), **imap}))
    assert (str(config.state_dir), config.imap[0].user) == (folder, "ann")
