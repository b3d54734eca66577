"""Made-up mail. `ham(n)` and `spam(n)` are the same for the same number, and a trained model tells them apart."""

import random

GTUBE_LINE = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"

_COMMON = "the a to and of for you we this with our is in on it your will from have today"
_HAM = """meeting agenda minutes review patch build release draft budget schedule lunch notes thanks attached question
server backup report quarter project team plan design test branch deadline office travel slides feedback summary"""
_SPAM = """winner prize cash free pills cheap offer casino bonus loan credit guaranteed miracle discount replica lottery
claim exclusive profit bitcoin investment luxury jackpot deal unsubscribe pharmacy millionaire rich secret instant"""


def _message(label, number, words, domain, network):
    chance = random.Random(f"{label}{number}")
    subject = " ".join(chance.choices(words.split(), k=4))
    lines = [" ".join(chance.choices(words.split() + _COMMON.split(), k=10)) for _ in range(chance.randint(4, 12))]
    head = [
        f"Received: from mail.{domain} (mail.{domain} [{network}.{chance.randint(1, 254)}])",
        "\tby mx.example.org (Postfix) with ESMTP; Mon, 4 Jan 2027 10:00:00 +0000",
        f"From: {chance.choice(words.split())}@{domain}",
        "To: user@example.org",
        f"Subject: {subject.upper() if label == 'spam' and number % 2 else subject}",
        "Date: Mon, 4 Jan 2027 10:00:00 +0000",
        f"Message-ID: <{chance.getrandbits(64):x}@{domain}>",
    ]
    return "\r\n".join([*head, "", *lines, ""]).encode()


def ham(number=0):
    return _message("ham", number, _HAM, "example.net", "198.51.100")


def spam(number=0):
    return _message("spam", number, _SPAM, "offers.example", "203.0.113")


def gtube():
    return b"From: sender@example.net\r\nTo: user@example.org\r\nSubject: a test\r\n\r\n" + GTUBE_LINE + b"\r\n"
