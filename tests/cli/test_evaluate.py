import re
from xml.etree import ElementTree

import pytest

from tests.support.samples import ham, spam

EACH = 60


@pytest.fixture
def spamd(make_spamd):
    spamd = make_spamd()
    for kind in (ham, spam):
        spamd.write(kind.__name__, map(kind, range(EACH)))
    spamd.index = spamd.folder / "index"
    spamd.index.write_text("".join(f"{kind} {kind}/{n:05}.eml\n" for n in range(EACH) for kind in ("spam", "ham")))
    return spamd


def scores_of(spamd, *arguments):
    spamd.run("evaluate", *arguments, "--scores", spamd.folder / "scores")
    return [line.split("\t") for line in (spamd.folder / "scores").read_text().splitlines()]


def test_it_prints_the_figures_writes_a_page_and_touches_no_state(spamd):
    text = spamd.run("evaluate", spamd.index, "--report", spamd.folder / "report.html").stdout
    opening, description, *_ = text.split("\n\n")
    assert re.search(
        r"would have caught 3\d of 35 spam .*, and marked 0 of 35 good messages \(0.00%\) as spam", opening
    )
    assert description == "60 ham and 60 spam; adaptive method, full feedback"
    assert float(re.search(r"\(1-ROCA\)% +(\S+)", text)[1]) < 2
    assert re.search(r"^ham +35 \(100.00%\)", text, re.M) and "spam missed at 0.1% ham lost" in text
    page = (spamd.folder / "report.html").read_text()
    charts = [ElementTree.fromstring(chart) for chart in re.findall("<svg.*?</svg>", page)]
    assert [len(chart.findall("polyline")) for chart in charts] == [1, 2, 2]
    assert "nan" not in page and "http" not in page
    assert not spamd.state.exists()


def test_a_score_is_what_scan_gives_after_the_same_lessons(spamd):
    spamd.index.write_text("spam spam/00000.eml\nham ham/00000.eml\n")
    spamd.run("train", "--spam", spamd.folder / "spam/00000.eml")
    (scanned,) = spamd.scan(spamd.folder / "ham/00000.eml")
    assert scores_of(spamd, spamd.index)[1] == ["ham", repr(scanned["log_odds"]), scanned["verdict"]]


def test_scores_have_a_line_for_each_in_order_even_for_a_missing_file(spamd):
    (spamd.folder / "ham/00059.eml").unlink()
    rows = scores_of(spamd, spamd.index)
    assert [label for label, _, _ in rows] == ["spam", "ham"] * EACH
    assert "spam" not in [verdict for _, _, verdict in rows[:50]]
    assert [verdict for _, _, verdict in rows[-3:]] == ["ham", "spam", "unscanned"]


def test_the_same_options_give_the_same_scores_and_each_option_others(spamd):
    (spamd.folder / "ham/00001.eml").write_bytes(ham(1) + b"this is not the agenda for today\r\n")
    options = ["--seed=0", "--seed=1", "--negation", "--method=binary", "--method=multinomial", "--feedback=delayed"]
    runs = [str(scores_of(spamd, spamd.index, option)) for option in options]
    assert len(set(runs)) == len(options) and runs[0] == str(scores_of(spamd, spamd.index))


def test_mailboxes_are_taken_in_order_of_date(spamd):
    for kind, days in ((ham, (4, 1)), (spam, (3, 2))):
        spamd.write(f"my {kind.__name__}", [kind(day).replace(b"4 Jan", b"%d Jan" % day) for day in days])
    rows = scores_of(spamd, "--spam", spamd.folder / "my spam", "--ham", spamd.folder / "my ham")
    assert [label for label, _, _ in rows] == ["ham", "spam", "spam", "ham"]


@pytest.mark.parametrize(
    ("arguments", "exit_code", "cause"),
    [
        ("", 2, "give INDEX"),
        ("--spam spam", 2, "both --spam PATH and --ham PATH"),
        ("index --ham ham", 2, "give either"),
        ("nowhere", 2, "No such file"),
        ("index --scores index", 2, "would be overwritten"),
        ("index --report nowhere/report.html", 2, "may write"),
        ("--spam spam --ham empty", 1, "no ham could be read"),
    ],
)
def test_a_mistake_gets_one_line_with_the_cause(spamd, monkeypatch, arguments, exit_code, cause):
    monkeypatch.chdir(spamd.folder)
    spamd.write("empty", [])
    (line,) = spamd.run("evaluate", *arguments.split(), exit_code=exit_code).stderr.splitlines()
    assert cause in line and spamd.index.stat().st_size
