from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.config.smtp import domain_forms
from spamd.smtp.envelope import is_ours, parse_recipient, parse_sender
from spamd.smtp.reply import Refused

PIECES = ["<", ">", '"', "\\", " ", "a", "@", "\r", "\n", "\0", "é", "\udcff", " SIZE=1", " RET=", "="]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), st.sampled_from(["FROM:{}", "FROM:<{}>"]))
def test_what_is_accepted_is_one_line_that_reads_back_the_same(text, form):
    with suppress(Refused):
        sender = parse_sender(form.format(text))
        line = sender.command({"SIZE", "DSN"}).removesuffix(b"\r\n")
        assert not set(line) & set(b"\r\n\0")
        assert parse_sender(line.decode(errors="surrogateescape").removeprefix("MAIL ")) == sender


@pytest.mark.parametrize(
    ("argument", "code"),
    [("TO:<>", 501), ("FROM:<a@b>", 501), ("TO:<a b@c>", 501), ("TO:<a@b", 501), ("TO:<a@b> X=1", 555), ("", 501)],
)
def test_a_bad_recipient_is_refused(argument, code):
    with pytest.raises(Refused) as refused:
        parse_recipient(argument)
    assert refused.value.reply.code == code


@pytest.mark.parametrize(
    "address", ["a@example.org", "A.b+c@EXAMPLE.Org", '"a b"@example.org', "Postmaster", "ü@Faß.de", "a@xn--fa-hia.de"]
)
def test_an_address_at_our_domains_is_ours(address):
    assert is_ours(address, domain_forms("Example.org.") | domain_forms("faß.de"))


@pytest.mark.parametrize(
    "address",
    [
        *("a@elsewhere.example", "a@sub.example.org", "a@example.org.elsewhere.example", "a@[127.0.0.1]", "root"),
        *("a%elsewhere.example@example.org", "elsewhere.example!a@example.org", "a@elsewhere.example@example.org"),
        *('"a@elsewhere.example"@example.org', '"a\\%elsewhere.example"@example.org', '"a@example.org"'),
        *("@example.org:a@elsewhere.example", "@elsewhere.example:a@example.org", "@example.org", "a@fass.de"),
        *("=?utf-8?q?a=40elsewhere.example?=@example.org", "a＠elsewhere.example@example.org", "a,b@example.org"),
    ],
)
def test_no_route_to_another_domain_is_ours(address):
    assert not is_ours(address, domain_forms("example.org") | domain_forms("faß.de"))
