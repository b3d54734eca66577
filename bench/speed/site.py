"""The contestants, trained alike on two messages in three. Each starts when it is first asked for."""

import os
import subprocess
import sys
from contextlib import ExitStack
from functools import cached_property
from itertools import count, cycle, islice

from bench.peers import Rspamd
from bench.speed.load import Mail
from bench.speed.modern import Writer
from spamd.mailboxes import read_index
from tests.support.product import Spamd
from tests.support.system import accepts, free_port, need, stop, wait_for


class Site(ExitStack):
    def __init__(self, index, folder, rounds):
        super().__init__()
        self.folder, self.rounds, self._numbers = folder, rounds, count()
        self.corpus = [(label, source.read()) for label, source in read_index(index)]
        self.lessons = [lesson for number, lesson in enumerate(self.corpus) if number % 3 != 2]
        self.unseen = [Mail(raw) for _, raw in self.corpus[2::3][:2000]]
        self.writer = Writer([raw for _, raw in self.corpus])

    def variants(self, number):
        """So many labelled messages: the corpus over and over, each copy with an id and a last line of its own."""
        for at, (label, raw) in enumerate(islice(cycle(self.corpus), number)):
            is_copy = at >= len(self.corpus)
            yield label, b"Message-ID: <%d@example.org>\n%s\ncopy %d\n" % (at, raw, at) if is_copy else raw

    def write_index(self, lessons):
        """An index of these, beside the folders `ham` and `spam` that hold them."""
        folder, lines = self.new_folder(), []
        for label in ("ham", "spam"):
            (folder / label).mkdir()
        for number, (label, raw) in enumerate(lessons):
            (folder / label / f"{number:06}.eml").write_bytes(raw)
            lines.append(f"{label} {label}/{number:06}.eml\n")
        (folder / "index").write_text("".join(lines))
        return folder / "index"

    def new_folder(self):
        (folder := self.folder / str(next(self._numbers))).mkdir()
        return folder

    def new_spamd(self, **sections):
        """Untrained and not yet started, with the default settings but for its addresses."""
        spamd = Spamd(self.new_folder(), smtp={"next_hop": f"smtp://127.0.0.1:{self.sink}"})
        spamd.configure(**sections)
        self.callback(spamd.stop)
        return spamd

    def ready_spamd(self, **sections):
        spamd = self.new_spamd(**sections)
        spamd.start().run("train", "--index", self._lessons_index)  # in this order, Redis is a child of `serve`
        wait_for(lambda: spamd.metric("spamd_model_ready"))
        return spamd

    @cached_property
    def _lessons_index(self):
        return self.write_index(self.lessons)

    @cached_property
    def rspamd(self):
        rspamd = self.enter_context(Rspamd())
        for label, raw in self.lessons:
            rspamd.learn(raw, label)
        return rspamd

    @cached_property
    def sink(self):
        """The port of Postfix's smtp-sink, which throws mail away."""
        port, user = free_port(), ["-u", "nobody"] if os.geteuid() == 0 else []
        self._serve([need("smtp-sink", "postfix"), *user, "-m", "1000", f"127.0.0.1:{port}", "1000"], port)
        return port

    def byte_proxy(self):
        """(port, pid)"""
        port = free_port()
        return port, self._serve([sys.executable, "-m", "bench.speed.byte_proxy", str(port), str(self.sink)], port)

    def _serve(self, command, port):
        process = subprocess.Popen(command)
        self.callback(stop, process)
        wait_for(lambda: accepts(port))
        return process.pid
