import pytest

from spamd.features import authenticated_domain
from spamd.mail.reader import read

IDS = ("MX.example.org",)
FROM = "From: Ann <ann@Example.net>"


def test_results_count_only_from_a_trusted_id(features, mail):
    results = "spf=fail smtp.mailfrom=a@b.example; dkim=pass (2048-bit key) header.d=b.example; dmarc=none"
    raw, bare = mail("Hello.", f"Authentication-Results: mx.example.org 1; {results}", FROM), mail("Hello.", FROM)
    found = features(raw, authserv_ids=IDS)["all"]
    assert found - features(bare)["all"] == {"[spf fail]", "[dkim pass]", "[dmarc none]"}
    assert features(raw) == features(raw, authserv_ids=("other.example",)) == features(bare)


@pytest.mark.parametrize(
    ("results", "domain"),
    [
        ("mx.example.org; dmarc=pass (p=reject) header.from=example.net", "example.net"),
        ("mx.example.org;\r\n\tDKIM = pass header.i=@example.net", "example.net"),
        ('"mx.example.org"; spf=pass smtp.mailfrom="a b"@example.net', "example.net"),
        ("mx.example.org; dkim=pass header.d=bulk.example", ""),
        ("mx.example.org; dkim=fail header.d=example.net", ""),
        ("mx.example.org.evil.example; dkim=pass header.d=example.net", ""),
        ("mx.example.org; spf=none (x; dkim=pass header.d=example.net ) smtp.mailfrom=a@b.example", ""),
        ('mx.example.org; spf=none smtp.mailfrom="; dkim=pass header.d=example.net "@b.example', ""),
        ('mx.example.org; spf=pass smtp.mailfrom="x smtp.mailfrom=example.net "@b.example', ""),
        ("mx.example.org; none", ""),
        ("", ""),
    ],
)
def test_from_is_vouched_for_only_by_a_pass_for_its_own_domain(mail, results, domain):
    assert authenticated_domain(read(mail("Hello.", f"Authentication-Results: {results}", FROM)), IDS) == domain


@pytest.mark.parametrize("authors", [(FROM, "From: eve@evil.example"), (f"{FROM}, eve@evil.example",), ()])
def test_nobody_vouches_for_several_authors_or_none(mail, authors):
    results = "Authentication-Results: mx.example.org; dmarc=pass header.from=example.net"
    assert authenticated_domain(read(mail("Hello.", results, *authors)), IDS) == ""


def test_untrusted_results_do_not_crowd_out_the_trusted_one(mail):
    others = ["Authentication-Results: other.example; spf=pass"] * 20
    results = "Authentication-Results: mx.example.org; dmarc=pass header.from=example.net"
    assert authenticated_domain(read(mail("Hello.", *others, results, FROM)), IDS) == "example.net"
