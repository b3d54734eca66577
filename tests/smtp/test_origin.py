import asyncio
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.smtp.origin import ATTRIBUTES, UNKNOWN_FOR_NOW, Origin, clean, with_names


@given(st.text(max_size=80), st.sampled_from(["192.0.2.7", "2001:db8::7", ""]))
def test_any_helo_goes_through_xforward_as_one_attribute(helo, address):
    origin, heard = Origin(addr=address, helo=clean(helo)), Origin()
    for command in origin.commands("XFORWARD", ATTRIBUTES.split()):
        heard = heard.with_forwarded(command.decode("ascii").removeprefix("XFORWARD "))
    assert heard == origin


def test_long_attributes_are_split_and_the_address_goes_last():
    origin = Origin("n" * 255, "2001:db8::7", "25", "ESMTP", "h" * 255)
    first, last = origin.commands("XCLIENT", ["ADDR", "NAME", "HELO"])
    assert max(len(first), len(last)) <= 512
    assert last.endswith(b" ADDR=IPV6:2001:db8::7\r\n")


@pytest.mark.parametrize(
    ("reverse", "forward", "expected"),
    [
        ("mail.example.net", "192.0.2.7", ("mail.example.net", "mail.example.net")),
        ("mail.example.net", "192.0.2.8", ("mail.example.net", "")),
        ("mail.example.net", socket.EAI_AGAIN, ("mail.example.net", UNKNOWN_FOR_NOW)),
        ("192.0.2.7", "192.0.2.7", ("", "")),
        (socket.EAI_NONAME, None, ("", "")),
        (socket.EAI_AGAIN, None, (UNKNOWN_FOR_NOW, UNKNOWN_FOR_NOW)),
    ],
)
def test_a_client_has_a_name_only_if_dns_confirms_it(monkeypatch, reverse, forward, expected):
    def dns(answer):
        if isinstance(answer, int):
            raise socket.gaierror(answer, "no")
        return answer

    monkeypatch.setattr(socket, "getnameinfo", lambda *_: (dns(reverse), "0"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", (dns(forward), 0))])
    origin = asyncio.run(with_names(Origin(addr="192.0.2.7")))
    assert (origin.reverse_name, origin.name) == expected
