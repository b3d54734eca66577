"""Other filters on a corpus, as in the TREC spam track: each message is scored and then learned, from an empty model.

Each peer takes (label, message) pairs and an empty folder, and yields one score a message, higher for spam.
"""

import re
import subprocess
import tempfile

from bench.peers import Rspamd
from spamd.mailboxes import read_index
from tests.support.system import need

CRM114_CLASSIFY = "-{ isolate (:s:); { classify <osbf unique microgroom> (spam.cfc | ham.cfc) (:s:) }; output /:*:s:/ }"
CRM114_LEARN = "-{{ learn <osbf unique microgroom> ({}.cfc) }}"
CRM114_NEAR = 10  # OSBF is meant to be taught its errors, and what falls within this pR of one


def bogofilter(messages, folder):
    program = need("bogofilter")

    def run(flag, raw):
        return subprocess.run([program, "-C", "-d", folder, flag], input=raw, capture_output=True).stdout

    for label, raw in messages:
        yield float(run("-TT", raw) or 0.5)  # it says nothing until it has a word list
        run("-s" if label == "spam" else "-n", raw)


def crm114(messages, folder):
    def run(program, raw):
        return subprocess.run(["crm", program], input=raw, capture_output=True, cwd=folder).stdout

    for label in ("spam", "ham"):
        run(CRM114_LEARN.format(label), b"start")
    for label, raw in messages:
        found = re.search(rb"pR: *(-?[\d.]+)", run(CRM114_CLASSIFY, raw))
        score = float(found[1]) if found else 0.0
        yield score
        if (score if label == "spam" else -score) < CRM114_NEAR:
            run(CRM114_LEARN.format(label), raw)


def rspamd(messages, _folder):
    with Rspamd() as server:
        for label, raw in messages:
            yield server.spam_probability(raw)
            server.learn(raw, label)


PEERS = {"bogofilter": bogofilter, "CRM114": crm114, "rspamd": rspamd}


def scores(peer, index, kept):
    """The peer's score of each message. Peers are slow and never change, so the scores are kept in the file `kept`."""
    if not kept.exists():
        messages = ((label, source.read()) for label, source in read_index(index))
        with tempfile.TemporaryDirectory() as folder:
            kept.write_text("".join(f"{score}\n" for score in PEERS[peer](messages, folder)))
    return [float(line) for line in kept.read_text().splitlines()]
