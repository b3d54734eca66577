"""The dashboard in Chromium, on the running product."""

import re
from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.support.next_hop import NextHop
from tests.support.product import Spamd
from tests.support.samples import gtube, ham, spam

SCRIPT = "<script>alert(1)</script>"
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True, "color_scheme": "dark"}


def id_of(delivered):
    return re.search(rb"\(spamd\).*?\bid (\w+)", delivered, re.S)[1].decode()


def verdict_of(delivered):
    return re.search(rb"verdict=(\w+)", delivered)[1].decode()


def total(page, name):
    return page.locator(f"#total-{name} .figure")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two workers that have relayed some mail. The last message is a spam full of markup."""
    hostile = spam(200).replace(b"Subject: ", f"Subject: {SCRIPT} \u202e ".encode())
    with NextHop() as hop:
        spamd = Spamd(tmp_path_factory.mktemp("site"), smtp={"next_hop": hop.url, "workers": 2}).train()
        with spamd:
            for number in range(100, 115):
                spamd.send(ham(number), f"list{number}@example.net", [f"desk{number}@example.org", "all@example.org"])
            for number in range(100, 106):
                spamd.send(spam(number), f"offer{number}@offers.example")
            hop.script["END"] = f"250 2.0.0 {SCRIPT}"
            spamd.send(hostile, '"<img src=x onerror=alert(2)>"@offers.example', [f'"{SCRIPT}"@example.org'])
            yield spamd, hop.messages


def test_the_numbers_equal_the_mail_that_was_sent(site, visit):
    spamd, delivered = site
    page, verdicts = visit(spamd), Counter(map(verdict_of, delivered))
    assert (verdicts["ham"], verdicts["spam"]) == (15, 7)
    expect(page.locator("#headline")).to_have_text("All is well: the filter is ready, and mail is flowing.")
    for span, unit in (("hour", "per minute"), ("day", "per half hour"), ("week", "per 3 hours")):
        page.click(f"#spans [value={span}]")
        expect(page.locator("#verdicts .legend")).to_contain_text(unit)
        expect(total(page, "messages")).to_have_text(str(len(delivered)))
        for verdict in ("ham", "unsure", "spam"):
            expect(total(page, verdict)).to_have_text(str(verdicts[verdict]))
    expect(page.locator("#model dd").first).to_have_text("60")
    expect(page.locator(".chart:not(.empty)")).to_have_count(3)
    expect(page.locator("#messages a")).to_have_count(12)
    page.click("#more")
    expect(page.locator("#messages a")).to_have_count(len(delivered))
    page.click("#kinds [value=spam]")
    expect(page.locator("#messages a")).to_have_count(verdicts["spam"])
    assert page.complaints == []


def test_a_search_finds_a_message_and_its_clues(site, visit):
    spamd, delivered = site
    page, wanted = visit(spamd), delivered[17]
    for words, sender in (
        ("DESK103@", "list103@"),
        ("from=<list107@example.net>", "list107@"),
        (id_of(wanted), "offer102@"),
    ):
        page.fill("#search", words)
        expect(page.locator("#messages .from")).to_have_text([re.compile(sender)])
    page.click("#messages a")
    expect(page.locator("#clues li")).to_have_count(15)
    (scanned,) = spamd.scan("--explain", "-", stdin=wanted)
    weakest = abs(scanned["clues"][-1]["score"]) + 0.002  # those that tie with it may differ
    strongest = {clue["text"] for clue in scanned["clues"] if abs(clue["score"]) > weakest}
    assert strongest and strongest <= set(page.locator("#clues bdi").all_text_contents())
    shares = [float(text.replace("−", "-")) for text in page.locator("#shares .score").all_text_contents()]
    assert sum(shares) == pytest.approx(scanned["score"])
    page.keyboard.press("Escape")
    page.fill("#search", "nobody@example.org")
    expect(page.locator("#messages-note")).to_contain_text("No message matches")
    assert page.complaints == []


def test_ham_opens_to_its_shares_and_shows_no_word(site, visit):
    spamd, delivered = site
    page = visit(spamd, f"/#{id_of(delivered[0])}")
    expect(page.locator("#shares")).to_contain_text("body")
    assert all(text.startswith("[") for text in page.locator("#clues bdi").all_text_contents())
    subject = re.search(rb"Subject: (.*)\r", delivered[0])[1].decode()
    assert subject not in page.content() + spamd.get("/api/messages") + spamd.get(
        f"/api/messages/{id_of(delivered[0])}"
    )


def test_markup_in_mail_shows_as_text(site, visit):
    spamd, _ = site
    page = visit(spamd)
    expect(page.locator("#messages .subject").first).to_contain_text(f"{SCRIPT} \\u202e")
    expect(page.locator("#messages .from").first).to_contain_text("<img src=x onerror=alert(2)>")
    expect(page.locator("#messages .to").first).to_contain_text(SCRIPT)

    def with_markup_as_clue(route):  # the extractor splits words at "<", but the page must not rely on that
        answer = route.fetch().json()
        answer["clues"][0]["text"] = SCRIPT
        route.fulfill(json=answer)

    page.route("**/api/messages/*", with_markup_as_clue)
    page.click("#messages a")
    expect(page.locator("#detail h2")).to_contain_text(SCRIPT)
    expect(page.locator("#detail .facts")).to_contain_text(f"250 2.0.0 {SCRIPT}")
    expect(page.locator("#clues bdi").first).to_have_text(SCRIPT)
    assert page.locator("main script, main img, dialog script, dialog img").count() == 0
    assert page.complaints == []


def test_nothing_overflows_a_phone(site, visit):
    page = visit(site[0], **PHONE)
    page.tap("#messages a")
    expect(page.locator("#clues li").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    assert page.locator("#detail").evaluate("node => node.scrollWidth <= node.clientWidth")
    assert page.complaints == []


def test_an_empty_page_says_what_to_do_then_follows_mail_lessons_and_a_restart(make_spamd, visit):
    spamd = make_spamd().start()
    page = visit(spamd)
    expect(page.locator("#headline")).to_contain_text("Mail can flow, but the model is not ready")
    expect(page.locator("#fix")).to_contain_text("spamd train")
    expect(page.locator("#messages-note")).to_contain_text(f"swaks --server 127.0.0.1:{spamd.port}")
    expect(page.locator("#accounts-note")).to_contain_text("[[imap]]")
    spamd.send(gtube())
    expect(total(page, "spam")).to_have_text("1")
    page.click("#messages a")
    expect(page.locator("#detail")).to_contain_text("because it holds the GTUBE test string")
    page.click("#close")
    spamd.run("train", "--spam", "-", stdin=spam(1))
    expect(page.locator("#model")).to_contain_text("spam, just now")
    assert page.complaints == []

    spamd.send(ham(1))
    spamd.stop()
    expect(page.locator("#headline")).to_contain_text("spamd does not answer")
    spamd.configure(history={"enabled": False})
    spamd.start()
    expect(total(page, "messages")).to_have_text("2")
    page.mouse.move(0, 0)
    expect(page.locator("#messages-note")).to_contain_text("The history is off")


def test_the_page_works_behind_a_password(make_spamd, visit, tmp_path):
    (tmp_path / "password").write_text("open sesame\n")
    spamd = make_spamd(web={"password_file": tmp_path / "password"}).start()
    page = visit(spamd, http_credentials={"username": "anyone", "password": "open sesame"})
    expect(total(page, "messages")).to_have_text("0")
    assert page.complaints == []


def test_the_page_works_under_a_path_prefix(site, visit):
    spamd, _ = site
    page = visit(spamd, "/healthz")

    def proxy(route):
        if "/mail/spamd/" not in route.request.url:
            return route.abort()
        return route.fulfill(response=route.fetch(url=route.request.url.replace("/mail/spamd/", "/")))

    page.route("**", proxy)
    page.goto(f"{spamd.web}/mail/spamd/")
    page.click("#messages a")
    expect(page.locator("#clues li").first).to_be_visible()
    page.unroute_all(behavior="ignoreErrors")
