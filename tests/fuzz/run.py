"""Fuzzes a reader with atheris (`pip install atheris`). Keep what it finds in tests/mail/test_hostile.py.

python -m tests.fuzz.run mime|html -max_total_time=600 [FOLDER_OF_SEEDS]
"""

import sys
import tempfile

import atheris

with atheris.instrument_imports(include=["spamd.mail"]):
    import spamd.mail.html  # noqa: F401  (the reader imports it late, when it would not be instrumented)
    from tests.fuzz.checks import TARGETS, WORDS

if __name__ == "__main__":
    with tempfile.NamedTemporaryFile("w") as words:
        words.writelines('"{}"\n'.format("".join(f"\\x{byte:02x}" for byte in word)) for word in WORDS)
        words.flush()
        atheris.Setup([sys.argv[0], f"-dict={words.name}", "-timeout=5", *sys.argv[2:]], TARGETS[sys.argv[1]])
        atheris.Fuzz()
