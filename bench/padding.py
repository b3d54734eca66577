"""Prints how many points of catch rate are lost when 300 good words are added to each spam.

The model learns two thirds of a corpus and has seen no padding of ours. The attacker knows its ham.
"""

import argparse
import base64
import email
import html
import quopri
import random
import re
from collections import Counter
from pathlib import Path

from bench.accuracy import table
from bench.accuracy_cases import Corpus, Site, only
from spamd.mail.reader import read

WORDS = 300
MOST_LESSONS = 6000  # are read for the attacker's words
MOST_SPAM = 700  # is padded
PLACES = ("hidden", "appended", "prepended")


def paddings(corpus, lessons):
    """For each kind of padding, a function that draws 300 words."""
    texts = [(label, read(corpus.sources[reading.digest].read()).text) for label, reading in lessons[:MOST_LESSONS]]
    totals, seen = Counter(label for label, _ in texts), {"ham": Counter(), "spam": Counter()}
    for label, text in texts:
        seen[label].update(sorted(set(re.findall("[a-z]{3,}", text.lower()))))

    def hamminess(word):
        return (seen["ham"][word] + 1) / totals["ham"] / ((seen["spam"][word] + 1) / totals["spam"])

    chance, best = random.Random(0), sorted(seen["ham"], key=hamminess)[-WORDS:]
    running = [words for label, text in texts if label == "ham" and len(words := text.split()) >= WORDS]
    tokens = [word for words in running for word in words]
    bag = [word for word in tokens if word.isascii() and word.isalpha()]
    return {
        "The hammiest words": lambda: chance.sample(best, len(best)),
        "Words drawn from ham": lambda: chance.sample(bag, WORDS),
        "The same, with their punctuation": lambda: chance.sample(tokens, WORDS),
        "Sentences copied from ham": lambda: chance.choice(running)[:WORDS],
    }


def padded(raw, words, place):
    """With the words in each text part. To hide them, plain text becomes HTML."""
    message, padding = email.message_from_bytes(raw), " ".join(words).encode("ascii", "ignore").decode()
    for part in message.walk():
        if part.get_content_type() not in ("text/plain", "text/html"):
            continue
        text, added = part.get_payload(decode=True).decode("latin-1"), padding
        if place == "hidden" and part.get_content_subtype() == "plain":
            text = f"<pre>{html.escape(text)}</pre>"
            part.replace_header("Content-Type", "text/html") if part["Content-Type"] else part.set_type("text/html")
        if part.get_content_subtype() == "html" and words:
            added = f"<div{' style=display:none' * (place == 'hidden')}>{html.escape(padding)}</div>"
        data = (f"{text}\n{added}" if place == "appended" else f"{added}\n{text}").encode("latin-1")
        encoding = str(part["Content-Transfer-Encoding"]).strip().lower()
        encode = {"base64": base64.encodebytes, "quoted-printable": quopri.encodestring}.get(encoding, bytes)
        part.set_payload(encode(data).decode("ascii", "surrogateescape"))
    return message.as_bytes(policy=message.policy.clone(max_line_length=None))


def rows(index):
    corpus = Corpus(index)
    lessons, test = corpus.split()
    site, spam = Site(lessons), only("spam", test)
    raws = [corpus.sources[reading.digest].read() for _, reading in spam[:: 1 + len(spam) // MOST_SPAM]]

    def caught(draw, place):
        return site.test(("spam", corpus.reader(padded(raw, draw(), place))) for raw in raws).rate("spam", "spam")

    bare = {place: caught(list, place) for place in PLACES}  # rewritten in the same way, with no word added
    for name, draw in paddings(corpus, lessons).items():
        losses = [f"{bare[place] - caught(draw, place):.1f}" for place in PLACES]
        yield corpus.name, f"{bare['appended']:.1f}%", name, *losses


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.padding", description=__doc__)
    parser.add_argument("indexes", metavar="INDEX", type=Path, nargs="+", help="an English corpus in the TREC format")
    found = [row for index in parser.parse_args().indexes for row in rows(index)]
    table("Points of catch rate lost", ["Corpus", "Caught unpadded", "Padding", *map(str.title, PLACES)], found)


if __name__ == "__main__":
    main()
