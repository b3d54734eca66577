"""The manual's page on the configuration and the commented example, both written from the typed configuration.

After changing a setting, run `python -m spamd.config.reference` in the checkout.
"""

import dataclasses
import inspect
import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

from spamd.config import Config

WIDTH = 100  # of a comment in the example
# What the example leaves uncommented: the least with which the systemd unit and `sudo spamd` work, on the same model.
EXAMPLE = {"state_dir": "/var/lib/spamd-relay", "smtp.next_hop": "smtp://127.0.0.1:10026"}

_KINDS = {bool: "true or false", int: "whole number", float: "number", str: "text"}
_EXAMPLE_OPENING = """\
## spamd's configuration, usually in /etc/spamd-relay/config.toml.
## A key that is commented out shows its default, or an example where it says so.
## After a change, run `spamd doctor`, then `systemctl reload spamd-relay`.
"""
_MANUAL_OPENING = """\
# Configuration

<!-- Written by `python -m spamd.config.reference`. Change the settings in spamd/config/, not this page. -->

The configuration is one TOML file: the one that `--config` names, else `/etc/spamd-relay/config.toml` if it exists.
`spamd init` writes one, and [config/config.toml](../config/config.toml) shows every key.

- Flags beat environment variables, which beat the file. The variable for `smtp.next_hop` is `SPAMD_SMTP__NEXT_HOP`,
  and so for every key outside `[[imap]]`. In a variable, commas separate the items of a list.
- An unknown key is an error that suggests the nearest one.
- `systemctl reload spamd-relay`, or SIGHUP, reads the file again. If it is invalid, the old configuration stays. The
  log names any change that needs a restart.

| Kind of value | Written as |
|---|---|
| address | `"127.0.0.1:10025"` or `"[::1]:10025"` |
| network | `"192.0.2.0/24"`, `"2001:db8::/32"` or one IP address |
| size | Bytes, or a number and `KB`, `MB` or `GB`: `"150 MB"` |
| path | Absolute, or relative to the folder of the configuration file |
| secret file | A path, or `"credential:NAME"` for the [systemd credential](systemd.md#passwords) NAME |
"""


class _Section(NamedTuple):
    name: str  # "" for the keys at the top
    kind: Any
    repeats: bool = False

    @property
    def heading(self) -> str:
        return f"[[{self.name}]]" if self.repeats else f"[{self.name}]"

    @property
    def doc(self) -> str:
        return " ".join(inspect.cleandoc(self.kind.__doc__).split())

    @property
    def keys(self) -> list[dataclasses.Field[Any]]:
        return [field for field in dataclasses.fields(self.kind) if "doc" in field.metadata]


def _sections() -> Iterator[_Section]:
    yield _Section("", Config)
    for field in dataclasses.fields(Config):
        if "doc" not in field.metadata:
            repeats = get_origin(field.type) is tuple
            yield _Section(field.name, get_args(field.type)[0] if repeats else field.type, repeats)


def _toml(value: object) -> str:
    if type(value) in (tuple, list):
        return f"[{', '.join(map(_toml, value))}]"  # type: ignore[call-overload]
    return json.dumps(value if type(value) in _KINDS else str(value), ensure_ascii=False)


def _has_default(key: dataclasses.Field[Any]) -> bool:
    return key.default not in (None, dataclasses.MISSING)


def _kind(kind: Any) -> str:
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    if get_origin(kind) is tuple:
        return f"list: {_kind(get_args(kind)[0])}"
    if get_origin(kind) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(kind))
    return _KINDS.get(kind) or re.sub(r"(?<=.)(?=[A-Z])", " ", kind.__name__).lower()


def _row(section: _Section, key: dataclasses.Field[Any]) -> str:
    doc, least, sample = key.metadata["doc"], key.metadata["least"], key.metadata["example"]
    if _has_default(key):
        default = f"`{_toml(key.default)}`"
    else:
        default = "required" if section.repeats and key.default is dataclasses.MISSING else "not set"
    if least is not None:
        doc += f" At least {key.type(least) if isinstance(key.type, type) else least}."
    if sample is not None:
        doc += f" Example: `{_toml(sample)}`."
    cells = (f"`{key.name}`", _kind(key.type), default, doc)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def manual() -> str:
    lines = [_MANUAL_OPENING]
    for section in _sections():
        lines += [f"## `{section.heading}`\n\n{section.doc}\n" if section.name else "## Before any section\n"]
        lines += ["| Key | Value | Default | Meaning |", "|---|---|---|---|"]
        lines += [*(_row(section, key) for key in section.keys), ""]
    return "\n".join(lines)


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent="## ", subsequent_indent="## ", break_on_hyphens=False)


def example(settings: Mapping[str, object] = EXAMPLE) -> str:
    """A configuration file that explains every key. `settings`, by dotted key, are set; the rest is commented out."""
    lines = [_EXAMPLE_OPENING]
    for section in _sections():
        prefix = f"{section.name}." if section.name else ""
        if section.name:
            unused = section.repeats and not any(name.startswith(prefix) for name in settings)
            lines += ["", *_comment(section.doc), f"{'# ' if unused else ''}{section.heading}", ""]
        for key in section.keys:
            if prefix + key.name in settings:
                line = f"{key.name} = {_toml(settings[prefix + key.name])}"
            elif _has_default(key):
                line = f"# {key.name} = {_toml(key.default)}"
            else:
                line = f"# {key.name} = {_toml(key.metadata['example'])}  # an example"
            lines += [*_comment(key.metadata["doc"]), line, ""]
    return "\n".join(lines)


def files() -> dict[Path, str]:
    """What is written, by its path in the checkout."""
    return {Path("docs/configuration.md"): manual(), Path("config/config.toml"): example()}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
