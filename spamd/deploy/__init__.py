"""What `spamd init` writes: the shipped files of config/ and systemd/, fitted to one site."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def shipped(name: str) -> Path:
    """A file or folder by its path in the checkout. The build copies config/ and systemd/ into the package."""
    return (_PACKAGE / "files" if (_PACKAGE / "files").is_dir() else _PACKAGE.parents[1]) / name
