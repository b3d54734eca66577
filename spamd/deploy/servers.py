"""What this machine's Postfix and Dovecot say of their own settings. One that is absent, or won't say, gives None."""

import itertools
import os
import re
import shutil
import subprocess

SIEVE_SCRIPT = "/etc/dovecot/spam-to-junk.sieve"


def postfix_sends_to(port: int) -> bool | None:
    """Whether a value in main.cf or master.cf names the port. Lookup tables are not read."""
    main, master = _ask("postconf", "-nx"), _ask("postconf", "-Px")
    if main is None or master is None:
        return None
    return bool(re.search(rf" = .*:{port}\b", main + master))


def free_sieve_before() -> str | None:
    """The setting for our script. Dovecot 2.3 reads sieve_before, sieve_before2 and so on, up to the first gap."""
    if (settings := _ask("doveconf", "-n")) is None:
        return None
    taken = {name for name, value in re.findall(r"(?m)^ *(sieve_before\d*) = (.+)", settings) if value != SIEVE_SCRIPT}
    names = (f"sieve_before{number if number > 1 else ''}" for number in itertools.count(1))
    return next(name for name in names if name not in taken)


def _ask(name: str, flags: str) -> str | None:
    program = shutil.which(name) or shutil.which(name, path=os.pathsep.join(("/usr/sbin", "/usr/local/sbin")))
    if not program:
        return None
    done = subprocess.run([program, flags], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    return None if done.returncode else done.stdout
