import pytest

from spamd.config.values import Network
from spamd.mail.trace import received_line

WHEN = "Mon, 4 Jan 2027 10:00:00 +0000"
SENT = ("From: Ann <ann@example.net>", f"Date: {WHEN}")


def hop(client, by="mx.example.org", rest="with ESMTP id 1A2B"):
    return f"Received: from {client}\r\n\tby {by} {rest};\r\n\t{WHEN}"


def ours(client, helo="out.example.net", name="out.example.net", sender="ann@example.net"):
    return received_line(
        helo=helo, client=client, reverse_name=name, by="mx.example.org", protocol="ESMTP", id="3f9c", sender=sender,
        when=1_799_056_800,
    )  # fmt: skip


ENTRY = hop("out.example.net (out.example.net [198.51.100.7])")
ORIGIN = hop("laptop (dsl-203-0-113-9.isp.example [203.0.113.9])", "out.example.net")


def test_the_route_has_each_hops_names_and_networks(features, mail):
    found = features(mail("Hello.", ENTRY, ORIGIN, *SENT))
    networks = {f"network {each}" for each in ("198.51.0.0/16", "198.51.100.0/24", "203.0.0.0/16", "203.0.113.0/24")}
    assert networks | {"out example", "laptop"} <= found["route"]
    assert {
        "[hops from outside: 2]",
        "[the client greets with its reverse name]",
        "[an earlier client greets without a domain]",
        "[an earlier client has a numbered name, as home lines do]",
        "[a hop is of From's domain]",
    } <= found["shape"]


@pytest.mark.parametrize(
    ("client", "expected"),
    [
        ("a.example (a.example [IPv6:2001:db8:1:2::9])", {"network 2001:db8::/32", "network 2001:db8:1::/48"}),
        ("a.example (unknown [198.51.100.7])", {"[the client has no reverse name]"}),
        ("bank.example (root@b.example [198.51.100.7])", {"[the client greets with another domain than its own]"}),
        ("[10.0.0.1] (b.example [198.51.100.7])", {"[the client greets with an address]", "network 198.51.0.0/16"}),
        ("b.example ([198.51.100.7] helo=b.example)", {"[the client greets with its reverse name]"}),
        ("unknown (HELO pc) (198.51.100.7)", {"[the client greets without a domain]", "network 198.51.0.0/16"}),
    ],
)
def test_clients_as_postfix_sendmail_exim_and_qmail_write_them(features, mail, client, expected):
    assert expected <= features(mail("Hello.", hop(client), *SENT))["all"]


def test_exim_writes_a_greeting_that_is_the_reverse_name_once(features, mail):
    line = hop("out.example.net ([198.51.100.7])", rest="with esmtp (Exim 4.96) id 1a-2b")
    assert features(mail("Hello.", line, *SENT)) == features(mail("Hello.", ENTRY, *SENT))


@pytest.mark.parametrize(
    ("date", "signal"),
    [
        ("Mon, 4 Jan 2027 04:28:00 -0530", "dated when it arrived"),
        ("4 Jan 2027 15:00 GMT", "dated after it arrived"),
        ("Mon, 4 Jan 2027 10:00:00 +0800", "dated before it arrived"),
        ("Fri, 1 Jan 2038 00:00:00 +0000", "dated days after it arrived"),
        ("Thu, 1 Jan 1970 00:00:00 +0000", "dated days before it arrived"),
        ("31 Feb 2027 10:00:00 +0000", "no valid date"),
    ],
)
def test_date_against_arrival(features, mail, date, signal):
    assert f"[{signal}]" in features(mail("Hello.", ENTRY, f"Date: {date}"))["shape"]


@pytest.mark.parametrize(
    "inner",
    [
        [hop("localhost (localhost [127.0.0.1])")],
        [hop("gw (gw.corp [10.1.2.3])"), "X-Old-Gateway: clean", hop("edge (edge [IPv6:fd00::1])")],
        ["Received: by store.example.org (Postfix, from userid 8) id 77; " + WHEN],
        [hop("pop.example.com [192.0.2.9]", "localhost", "with IMAP (fetchmail-6.4)")],
        [hop("mx.example.org (mx.example.org [192.0.2.25])", "store.example.org"), "X-Local-Check: fine"],
    ],
)
def test_hops_inside_the_site_and_what_they_wrote_are_no_features(features, mail, inner):
    assert features(mail("Hello.", *inner, ENTRY, ORIGIN, *SENT)) == features(mail("Hello.", ENTRY, ORIGIN, *SENT))


def test_the_admin_names_the_sites_public_networks(features, mail):
    relayed = mail("Hello.", hop("gw.hoster.example (gw.hoster.example [192.0.2.25])"), ENTRY, *SENT)
    direct = features(mail("Hello.", ENTRY, *SENT))
    assert features(relayed) != direct
    assert features(relayed, site_networks=(Network.parse("192.0.2.0/24"),)) == direct


@pytest.mark.parametrize("hops", [(), (ENTRY,), (hop("gw (gw [10.0.0.1])"), ENTRY, ORIGIN)])
@pytest.mark.parametrize("client", ["127.0.0.1", "::1", ""])
def test_our_line_from_a_loopback_client_changes_nothing(features, mail, hops, client):
    raw, line = mail("Hello.", *hops, *SENT), ours(client, "test", "localhost", "other@example.com")
    assert features(raw, line) == features(line + raw) == features(raw)


@pytest.mark.parametrize("earlier", [(), (ORIGIN,)])
def test_the_entry_reads_the_same_in_every_position_and_in_an_old_mailbox(features, mail, earlier):
    line, bare = ours("198.51.100.7"), mail("Hello.", *earlier, *SENT)
    old = mail("Hello.", ENTRY, *earlier, *SENT)
    stored = f"Delivered-To: bob\r\n{hop('localhost (localhost [127.0.0.1])')}\r\n".encode() + line + old
    assert features(bare, line) == features(old, line) == features(stored) == features(old)


def test_a_forged_line_does_not_displace_the_entry(features, mail):
    forged = hop("good.example (good.example [192.0.2.1])", "out.example.net")
    found = features(mail("Hello.", hop("pc (unknown [198.51.100.7])"), forged, *SENT))
    assert {"[the client has no reverse name]", "network 198.51.100.0/24"} <= found["all"]


def test_a_forged_line_below_the_senders_headers_does_not_hide_them(features, mail):
    assert "from: ann" in features(mail("Hello.", *SENT, ENTRY))["who"]


def test_from_against_the_envelope(features, mail):
    raw, signal = mail("Hello.", ENTRY, *SENT), "[the envelope sender is another domain than From]"
    line = ours("198.51.100.7", sender="x@bulk.example")
    assert signal in features(raw, line)["all"] & features(line + raw)["all"]
    assert signal not in features(raw, ours("198.51.100.7", sender="bounce@news.example.net"))["all"]


@pytest.mark.parametrize(("to", "verdict"), [("Bob <BOB@example.org>", "in"), ("friend@public.example", "not in")])
def test_the_envelopes_recipient_against_to(features, mail, to, verdict):
    entry = hop("a.example ([198.51.100.7])", rest="with ESMTP id 1 for\r\n    <bob@example.org>")
    found = features(mail("Hello.", entry, *SENT, f"To: {to}"))["who"]
    assert {"for: bob", f"[the recipient is {verdict} To or Cc]", "[1 or more recipients shown]"} <= found
