"""Fuzzes the DATA reader against its plain twin, with atheris (`pip install atheris`).

python -m tests.smtp.fuzz -max_total_time=600
"""

import sys

import atheris

with atheris.instrument_imports(include=["spamd.smtp.data"]):
    from tests.smtp.plain_data import check

_TELLING = bytes(b"\r\n.|"[byte % 4] if byte >= 128 else byte for byte in range(256))  # half of all bytes matter


def one(data):
    blocks = data.translate(_TELLING).split(b"|")
    check(blocks)
    check([*blocks, b"\r\n.\r\n"])


if __name__ == "__main__":
    atheris.Setup([sys.argv[0], "-timeout=5", "-max_len=256", *sys.argv[1:]], one)
    atheris.Fuzz()
