"""One relay process: the SMTP and spamc doors on an event loop, and threads for all that waits on Redis.

It takes orders from the parent on a pipe: a configuration to follow, or the end of the pipe, which means "finish the
mail in flight and exit". So it also ends when the parent is killed. It answers with a heartbeat.
"""

import asyncio
import gc
import logging
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection as Pipe
from typing import TYPE_CHECKING

import uvloop
from prometheus_client import Gauge

from spamd import logs
from spamd.config import Config
from spamd.daemon.channel import RemoteTeacher
from spamd.errors import SpamdError, StoreError
from spamd.filter.desk import Desk
from spamd.smtp.relay import Relay
from spamd.store.connection import Connection

if TYPE_CHECKING:
    from spamd.spamc.door import SpamcDoor

MIRROR_INTERVAL = 0.25  # seconds; a lesson must reach every worker within one
HEARTBEAT_INTERVAL = 1.0
FIRST_MIRROR_PATIENCE = 10.0  # seconds for a slow Redis; mail that came sooner would pass unscanned
LAST_FLUSH_PATIENCE = 2.0
YOUNG_OBJECTS = 20_000  # between runs of the garbage collector: more than the messages in flight hold

MIRROR_SYNCED = Gauge(
    "spamd_mirror_synced_timestamp_seconds",
    "When the stalest worker last confirmed its copy of the model, or else when it started.",
    multiprocess_mode="livemin",
)

log = logging.getLogger("spamd.daemon.worker")


def _repeat(
    job: Callable[[], None], interval: float, done: threading.Event
) -> tuple[threading.Thread, threading.Event]:
    """Runs the job at once, at each interval, and a last time when done. The event is set after the first run."""
    has_run = threading.Event()

    def run() -> None:
        last = False
        while True:
            try:
                with suppress(StoreError):  # the parent reports Redis's state, once for all workers
                    job()
            except Exception:
                log.exception("a background job failed, and will be tried again")
            has_run.set()
            if last:
                return
            last = done.wait(interval)

    thread = threading.Thread(target=run, name=job.__name__, daemon=True)
    thread.start()
    return thread, has_run


class Worker:
    def __init__(self, config: Config, orders: Pipe, lessons: Pipe) -> None:
        self._config, self._orders = config, orders
        self._desk = Desk(config, Connection.to(config), RemoteTeacher(lessons))
        self._doors: dict[str, Relay | SpamcDoor] = {}
        self._stop = asyncio.Event()

    def run(self, listeners: dict[str, int]) -> None:
        done = threading.Event()
        MIRROR_SYNCED.set_to_current_time()
        _, mirrored = _repeat(self._follow_model, MIRROR_INTERVAL, done)
        flusher, _ = _repeat(self._desk.recorder.flush, 1.0, done)
        _repeat(self._desk.send_sample, min(1.0, self._config.learning.ham_sample_interval), done)
        mirrored.wait(FIRST_MIRROR_PATIENCE)
        uvloop.run(self._serve(listeners))
        done.set()
        flusher.join(LAST_FLUSH_PATIENCE)

    def _follow_model(self) -> None:
        mirror = self._desk.mirror
        mirror.refresh()
        if not mirror.vanished:
            MIRROR_SYNCED.set_to_current_time()

    async def _serve(self, listeners: dict[str, int]) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._stop.set)
        self._doors["smtp"] = Relay(self._config, self._desk)
        if "spamc" in listeners:
            from spamd.spamc.door import SpamcDoor

            self._doors["spamc"] = SpamcDoor(self._config, self._desk)
        for name, door in self._doors.items():
            await door.start(socket.socket(fileno=listeners[name]))
        loop.add_reader(self._orders, self._take_order)
        gc.freeze()  # what start-up made lives for ever, and need not be gone through at each collection
        gc.set_threshold(YOUNG_OBJECTS)
        while not self._stop.is_set():
            with suppress(OSError):
                self._orders.send_bytes(b"alive")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stop.wait(), HEARTBEAT_INTERVAL)
        await asyncio.gather(*(door.drain() for door in self._doors.values()))

    def _take_order(self) -> None:
        try:
            config = self._orders.recv()
        except (EOFError, OSError):
            asyncio.get_running_loop().remove_reader(self._orders)
            self._stop.set()
            return
        try:
            logs.set_up(config.log.format, config.log.level)
            self._desk.reload(config)
            for door in self._doors.values():
                door.reload(config)
        except SpamdError as error:  # a file changed after the parent had checked it
            log.error("a worker could not reload: %s", error)


def main() -> int:
    for number in (signal.SIGINT, signal.SIGHUP):  # a terminal sends these to the whole group; they are the parent's
        signal.signal(number, signal.SIG_IGN)
    orders, lessons = (Pipe(int(descriptor)) for descriptor in sys.argv[1:])
    config, listeners = orders.recv()
    logs.set_up(config.log.format, config.log.level)
    try:
        Worker(config, orders, lessons).run(listeners)
    except SpamdError as error:
        log.error("a worker could not start: %s", error)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
