"""Builds the configuration from the file, the environment and the flags. Any fault in them is a UsageError."""

import dataclasses
import math
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from spamd.config import Config
from spamd.config.values import SecretFile, Size, read_text
from spamd.errors import UsageError

DEFAULT_FILE = Path("/etc/spamd-relay/config.toml")
SERVICE_STATE_DIR = Path("/var/lib/spamd-relay")
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number"}


@dataclasses.dataclass(frozen=True)
class Sources:
    """Where the configuration comes from; kept so that SIGHUP can read it again."""

    file: Path | None = None
    flags: Mapping[str, tuple[str, str]] = dataclasses.field(default_factory=dict)  # dotted key -> (flag, value)


@dataclasses.dataclass(frozen=True)
class _Given:
    """A value, with what to call its origin in an error and the folder that a relative path starts from."""

    value: Any
    origin: str
    folder: Path


def find_file(named: Path | None) -> Path | None:
    return named or (DEFAULT_FILE if os.path.lexists(DEFAULT_FILE) else None)


def users_file() -> Path:
    """Where `init` writes for a user other than root. No command reads it without --config."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "spamd-relay/config.toml").expanduser()


def load(sources: Sources, environment: Mapping[str, str] = os.environ) -> Config:
    """Flags beat `SPAMD_SECTION__KEY` variables, which beat the file."""
    origin = str(sources.file or "configuration")
    tree: dict[str, Any] = {}
    if sources.file:
        try:
            tree = _wrap(tomllib.loads(read_text(sources.file)), origin, sources.file.absolute().parent)
        except tomllib.TOMLDecodeError as error:
            raise UsageError(f'{origin}: {error}; write one key = value a line, with text in "quotes"') from None
    _refuse_near_misses(environment)
    overrides = {
        name.removeprefix("SPAMD_").lower().replace("__", "."): (name, value)
        for name, value in environment.items()
        if name == "SPAMD_STATE_DIR" or (name.startswith("SPAMD_") and "__" in name)
    }
    for key, (name, value) in {**overrides, **sources.flags}.items():
        section, _, leaf = key.rpartition(".")
        table = tree.setdefault(section, {}) if section else tree
        if not isinstance(table, dict):
            raise UsageError(f"{name}: {section} can't be set this way; set it in the configuration file")
        table[leaf] = _Given(value, name, Path.cwd())
    tree.setdefault("state_dir", _Given(_default_state_dir(sources, environment), origin, Path.cwd()))
    config: Config = _section(Config, tree, "", origin)
    return config


def _refuse_near_misses(environment: Mapping[str, str]) -> None:
    """Only a name that spells a real key: Debian sets SPAMD_* too, and Kubernetes ones like SPAMD_REDIS_PORT."""
    for name in environment:
        if name.startswith("SPAMD_") and "__" not in name:
            section, _, rest = name.removeprefix("SPAMD_").lower().partition("_")
            kind = next((field.type for field in dataclasses.fields(Config) if field.name == section), None)
            for key in getattr(kind, "__dataclass_fields__", ()):
                if key.replace("_", "") == rest.replace("_", ""):
                    right = f"SPAMD_{section}__{key}".upper()
                    raise UsageError(f"{name}: two underscores go after the section; write {right}")


def _default_state_dir(sources: Sources, environment: Mapping[str, str]) -> str:
    if from_systemd := environment.get("STATE_DIRECTORY", "").partition(":")[0]:
        return from_systemd
    if sources.file == DEFAULT_FILE and SERVICE_STATE_DIR.is_dir():  # or `sudo spamd train` would teach a second model
        return str(SERVICE_STATE_DIR)
    return f"{environment.get('XDG_STATE_HOME') or '~/.local/state'}/spamd-relay"


def _wrap(value: Any, origin: str, folder: Path) -> Any:
    if isinstance(value, dict):
        table = {key.lower(): _wrap(item, origin, folder) for key, item in value.items()}
        if len(table) < len(value):
            twice = next(key for key in table if sum(other.lower() == key for other in value) > 1)
            raise UsageError(f"{origin}: {twice} is set twice, in different letter case; remove one")
        return table
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        return [_wrap(item, origin, folder) for item in value]
    return _Given(value, origin, folder)


def _section(kind: Any, table: Any, prefix: str, origin: str) -> Any:
    name = prefix.rstrip(".")
    if not isinstance(table, dict):
        raise UsageError(f"{origin}: {name} is a section; write [{name}] once, with its keys below")
    fields = {field.name: field for field in dataclasses.fields(kind)}
    for key in table.keys() - fields.keys():
        raise UsageError(f"{_origin(table[key], origin)}: unknown key {prefix}{key}; {_suggestion(key, list(fields))}")
    for key in fields.keys() - table.keys():
        if fields[key].default is fields[key].default_factory is dataclasses.MISSING:
            raise UsageError(f"{origin}: {prefix}{key} is missing; add it")
    try:
        return kind(**{key: _key(fields[key], given, prefix + key, origin) for key, given in table.items()})
    except ValueError as error:
        raise UsageError(f"{origin}: {f'[{name}] ' if name else ''}{error}") from None


def _origin(given: Any, default: str) -> str:
    if isinstance(given, dict) and given:
        return _origin(next(iter(given.values())), default)
    return given.origin if isinstance(given, _Given) else default


def _suggestion(key: str, siblings: list[str]) -> str:
    import difflib

    homes = [
        f"[{field.name}]"
        for field in dataclasses.fields(Config)
        if key in getattr(field.type, "__dataclass_fields__", ())
    ]
    if key == "state_dir":
        return "it belongs at the top, before any section"
    if homes:
        return f"it belongs under {' or '.join(homes)}"
    return f"did you mean {difflib.get_close_matches(key, siblings, n=1, cutoff=0)[0]}?"


def _key(field: dataclasses.Field[Any], given: Any, key: str, origin: str) -> Any:
    kind: Any = field.type
    if dataclasses.is_dataclass(kind):
        return _section(kind, given, f"{key}.", origin)
    if get_origin(kind) is tuple and dataclasses.is_dataclass(block := get_args(kind)[0]):
        if not isinstance(given, list):
            raise UsageError(f"{_origin(given, origin)}: write {key} in the file as [[{key}]], with two brackets")
        return tuple(_section(block, table, f"{key}.", origin) for table in given)
    if not isinstance(given, _Given):
        raise UsageError(f"{origin}: {key} is a key, not a section; write it as key = value")
    try:
        value = _value(kind, given.value, given.folder)
        if (least := field.metadata["least"]) is not None and value < least:
            raise ValueError(f"{value} is too small; the least is {Size(least) if kind is Size else least}")
    except ValueError as error:
        raise UsageError(f"{given.origin}: {key}: {error}") from None
    return value


def _value(kind: Any, value: Any, folder: Path) -> Any:
    """Text is accepted for every kind, since the environment and the flags have nothing else."""
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    if get_origin(kind) is tuple:
        items = value if isinstance(value, list) else [item for item in str(value).split(",") if item.strip()]
        return tuple(_value(get_args(kind)[0], item, folder) for item in items)
    if isinstance(value, list | dict):
        raise ValueError("takes one value, not a list")
    text = str(value).strip()
    if get_origin(kind) is Literal:
        if text.lower() not in get_args(kind):
            raise ValueError(f"{text!r} is not one of {', '.join(get_args(kind))}")
        return text.lower()
    if kind in _KINDS:
        try:
            number = _BOOLEANS[text.lower()] if kind is bool else kind(text)
        except (KeyError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            raise ValueError(f"{text!r} is not {_KINDS[kind]}")
        return number
    if kind is str:
        return text
    if not text:
        raise ValueError("is empty; give it a value, or leave it out")
    if kind is Path:
        return folder / Path(text).expanduser()
    return SecretFile(folder / SecretFile.parse(text).path) if kind is SecretFile else kind.parse(text)
