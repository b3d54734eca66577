"""Taking turns to change the model.

WATCH alone keeps it whole, but a rebuild that takes seconds would lose the race to every small lesson, for ever.
The lease is only for that fairness: nothing is harmed if it lapses.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from spamd.errors import StoreError
from spamd.store.connection import PREFIX, Connection

KEY = PREFIX + "writer"
TERM_MS = 2000  # how long a killed writer holds up the others
PATIENCE = 600.0  # seconds; longer than the learning in any one `train`


@contextmanager
def turn_to_write(connection: Connection) -> Iterator[None]:
    token, deadline, done = os.urandom(8), time.monotonic() + PATIENCE, threading.Event()
    with connection.use() as client:
        while not client.set(KEY, token, nx=True, px=TERM_MS):
            if time.monotonic() > deadline:
                raise StoreError("another command has been changing the model for ten minutes; try again when it ends")
            time.sleep(0.01)

    def renew() -> None:
        while not done.wait(TERM_MS / 4000):
            with suppress(StoreError), connection.use() as client:
                client.pexpire(KEY, TERM_MS)

    threading.Thread(target=renew, name="lease", daemon=True).start()
    try:
        yield
    finally:
        done.set()
        with suppress(StoreError), connection.use() as client:
            if client.get(KEY) == token:
                client.delete(KEY)
