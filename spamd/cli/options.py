"""From the flags to the configuration."""

from argparse import Namespace
from pathlib import Path

from spamd.config import Config
from spamd.config.load import Sources, find_file, load

_KEYS = {
    "state_dir": "state_dir",
    "redis": "redis.url",
    "listen": "smtp.listen",
    "next_hop": "smtp.next_hop",
    "web": "web.listen",
}


def sources_of(arguments: Namespace) -> Sources:
    flags = {
        key: (f"--{name.replace('_', '-')}", value)
        for name, key in _KEYS.items()
        if (value := getattr(arguments, name, None)) is not None
    }
    return Sources(find_file(arguments.config and Path(arguments.config)), flags)


def config_of(arguments: Namespace) -> Config:
    return load(sources_of(arguments))
