"""Other filters on a corpus, as in the TREC spam track: each message is scored and then learned, from an empty model.

Each function takes (label, message) pairs and an empty folder, and yields one score a message, higher for spam.
"""

import http.client
import json
import re
import subprocess

CRM114_CLASSIFY = "-{ isolate (:s:); { classify <osbf unique microgroom> (spam.cfc | ham.cfc) (:s:) }; output /:*:s:/ }"
CRM114_LEARN = "-{{ learn <osbf unique microgroom> ({}.cfc) }}"
CRM114_NEAR = 10  # OSBF is meant to be taught its errors, and what falls within this pR of one


def bogofilter(messages, folder):
    def run(flag, raw):
        return subprocess.run(["bogofilter", "-C", "-d", folder, flag], input=raw, capture_output=True).stdout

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


def rspamd_at(messages, scan_port, learn_port):
    def post(port, path, raw):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        try:
            connection.request("POST", path, raw)
            return connection.getresponse().read()
        finally:
            connection.close()

    for label, raw in messages:
        symbols = json.loads(post(scan_port, "/checkv2", raw)).get("symbols", {})
        sides = ((symbols.get("BAYES_SPAM"), 1), (symbols.get("BAYES_HAM"), -1))
        yield sum(sign * float(symbol["options"][0].rstrip("%")) for symbol, sign in sides if symbol)
        post(learn_port, f"/learn{label}", raw)
