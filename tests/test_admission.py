from spamd.admission import Admission, host_of
from spamd.config.smtp import Smtp


def test_an_ipv6_network_of_64_bits_is_one_client():
    admission = Admission("test", Smtp(max_client_connections=1))
    hosts = ["2001:db8::1", "2001:db8::2", "2001:db8:0:1::1"]
    assert [admission.enter(host, strangers_welcome=True) for host in hosts] == [None, "client_limit", None]
    admission.leave(hosts[0])
    assert admission.enter(hosts[1], strangers_welcome=True) is None


def test_a_reload_changes_who_is_trusted_and_a_flood_of_strangers_is_one_log_line(caplog):
    admission = Admission("test", Smtp())
    assert admission.enter("127.0.0.1") is None
    admission.reload(Smtp(trusted_networks=()))
    assert {admission.enter("127.0.0.1") for _ in range(100)} == {"untrusted"}
    assert caplog.text.count("not in smtp.trusted_networks") == 1


def test_a_mapped_or_scoped_address_is_the_plain_one():
    peers = [("::ffff:192.0.2.7", 1), ("fe80::1%eth0", 1), None]
    assert list(map(host_of, peers)) == ["192.0.2.7", "fe80::1", ""]
