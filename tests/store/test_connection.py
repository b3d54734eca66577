import trustme

from tests.support.redis_server import RedisServer
from tests.support.samples import ham, spam
from tests.support.sentinel import Sentinel
from tests.support.system import free_port, wait_for


def test_tls_and_an_acl_user_with_the_documented_rights(tmp_path, make_spamd):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    (tmp_path / "password").write_text("open-sesame\n")
    options = f"""--tls-port {port} --tls-cert-file ../server.pem --tls-key-file ../server.pem
        --tls-ca-cert-file ../ca.pem --user default off --user spamd on >open-sesame ~spamd:* +@all -@dangerous +info"""
    section = {"url": f"rediss://127.0.0.1:{port}/0", "user": "spamd", "password_file": tmp_path / "password"}
    section |= {"ca_file": tmp_path / "ca.pem", "cert_file": tmp_path / "client.pem"}
    with RedisServer(tmp_path / "redis", *options.split()):
        with make_spamd(redis=section).train() as spamd:
            spamd.send(spam(100))
            wait_for(lambda: spamd.metric("spamd_messages_total", verdict="spam") == 1)
            spamd.run("backup", tmp_path / "backup")
            spamd.run("restore", tmp_path / "backup")
            spamd.run("doctor")
        assert "error" not in spamd.log()
        spamd.configure(redis={"ca_file": None})
        assert "CERTIFICATE_VERIFY_FAILED" in spamd.run("status", exit_code=1).stderr
        spamd.configure(redis=section)
        (tmp_path / "password").write_text("wrong-sesame")
        error = spamd.run("status", exit_code=1).stderr
        assert "refused the login" in error
        assert "sesame" not in error


def test_lessons_go_on_after_sentinel_fails_over(tmp_path, make_spamd):
    with Sentinel(tmp_path) as sentinel, make_spamd(redis=sentinel.settings).train() as spamd:
        sentinel.fail_over()
        spamd.send(spam(100))
        wait_for(lambda: spamd.run("train", "--ham", "-", stdin=ham(100), exit_code=None).returncode == 0, 90)
        wait_for(lambda: spamd.metric("spamd_model_lessons", label="ham") == 61)
        assert spamd.metric("spamd_messages_total", verdict="spam") == 1
