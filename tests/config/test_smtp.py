import pytest

from spamd.config.load import Sources, load
from spamd.config.smtp import NextHop
from spamd.errors import UsageError

LOGIN = {"next_hop": "smtp://mx.example.org", "next_hop_user": "a", "next_hop_password_file": "password"}


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("SMTP://MX.example.org/", "smtp://mx.example.org:25"),
        ("lmtp://[::1]", "lmtp://[::1]:24"),
        ("smtp://[::1]:10026", "smtp://[::1]:10026"),
        ("lmtp+unix:///run/Dovecot/lmtp", "lmtp+unix:///run/Dovecot/lmtp"),
        ("maildir:///home/a b/Maildir/", "maildir:///home/a b/Maildir"),
    ],
)
def test_a_next_hop_is_read_as_people_write_it(written, read):
    assert str(NextHop.parse(written)) == read


@pytest.mark.parametrize(
    ("smtp", "words"),
    [
        ({"next_hop": "127.0.0.1:10026"}, "write smtp://host:port"),
        ({"next_hop": "maildir://Maildir"}, "maildir:///path"),
        ({"next_hop": "smtp://a:s3cret@mx.example.org"}, "use next_hop_user"),
        ({"next_hop": "smtps://a:s3cret@mx.example.org"}, "use next_hop_user"),
        ({"listen": "127.0.0.1:25", "next_hop": "smtp://127.0.0.1"}, "would loop"),
        ({"position": "front"}, "needs domains"),
        ({"domains": ["*.example.org"]}, "no wildcard"),
        ({"trusted_networks": ["0.0.0.0/0"]}, "open relay"),
        ({"trusted_networks": ["2000::/3"]}, "open relay"),
        ({"hostname": "a b"}, "ASCII host name"),
        ({"key_file": "key"}, "needs certificate_file"),
        ({"position": "before-queue", "next_hop_timeout": 100}, "waits only 100 seconds"),
        ({"next_hop_security": "tls"}, "no TLS towards maildir"),
        ({"next_hop_user": "a"}, "go together"),
        (LOGIN | {"next_hop_security": "none"}, "in clear"),
        (LOGIN | {"position": "front", "domains": ["example.org"]}, "lend our login"),
    ],
)
def test_a_setting_that_would_lose_mail_or_open_the_relay_is_refused(make_spamd, smtp, words):
    with pytest.raises(UsageError, match=words) as error:
        load(Sources(make_spamd(smtp=smtp).config))
    assert "s3cret" not in str(error.value)
