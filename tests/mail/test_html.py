import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.mail import html
from spamd.mail.message import MAX_LINKS
from spamd.mail.reader import read
from tests.support.mime import TOP, page


def shown(source):
    return read(TOP + page(source))


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ('<div style="display:none">good words</div>', "style"),
        ("<DIV STYLE='DISPLAY : NONE !important'><p style=display:block>good words</p></DIV>", "style"),
        ('<div style="display:/* */none">good words</div>', "style"),
        ("<div hidden>good words</div>", "style"),
        ('<span style="visibility:hidden">good words</span>', "style"),
        ('<span style="opacity:0">good words</span>', "style"),
        ('<div style="max-height:0;overflow:hidden">good words</div>', "style"),
        ('<div style="position:absolute;left:-9999px">good words</div>', "style"),
        ('<style>.a, .pad {display:none}</style><p class="x pad">good words</p>', "style"),
        ("<p id=pad>good words</p><style><!-- @media print {p {top:0}} #pad {display:none} --></style>", "style"),
        ('<a href="http://example.com/" style="display:none">good words</a>', "style"),
        ('<span style="font-size:0">good words</span>', "tiny type"),
        ('<span style="font-size:1px">good <b style="font-size:1.2em">words</b></span>', "tiny type"),
        ('<span style="font-size:5%">good words</span>', "tiny type"),
        ('<span style="font:bold 1pt/2pt Arial">good words</span>', "tiny type"),
        ('<font color="#FFFFFF">good words</font>', "colour"),
        ("<font color=white>good words</font>", "colour"),
        ('<span style="color:rgb(250, 250, 250)">good words</span>', "colour"),
        ('<span style="color:transparent">good words</span>', "colour"),
        ('<span style="color:rgba(0,0,0,0)">good words</span>', "colour"),
        ('<table bgcolor="#003366"><tr><td><i style="color:#036">good words</i></td></tr></table>', "colour"),
    ],
)
def test_hidden_words_are_not_visible_text(source, reason):
    message = shown(f"<p>buy</p>{source}<p>now</p>")
    assert (message.text, message.hidden) == ("buy now", "good words")
    assert message.signals == {f"text hidden by {reason}"}


@pytest.mark.parametrize(
    "source",
    [
        '<td style="font-size:0px"><div style="font-size:14px">our news</div></td>',
        '<style>.t{font-size:1rem}</style><div style="font-size:0"><div class=t>our news</div></div>',
        '<style>.w p{font-size:14px}</style><div class=w style="font-size:0"><p>our news</p></div>',
        '<div style="font-size:0"><font size=2>our news</font></div>',
        '<div style="visibility:hidden"><b style="visibility:visible">our news</b></div>',
        '<td bgcolor="#000080"><font color=white>our news</font></td>',
        '<td background="sky.png"><font color=white>our news</font></td>',
        '<td style="background:#fff url(sky.png);color:#fff">our news</td>',
        '<td style="background:rebeccapurple;color:#fff">our news</td>',
        '<style>.button{background:#06c}</style><a class=button style="color:#fff">our news</a>',
        '<style>.dark p{color:#fff}</style><div class=dark style="background:#000"><p>our news</p></div>',
        "<style>@media (max-width:600px){.wide{display:none}}</style><p class=wide>our news</p>",
        '<style>p{display:none}</style><p style="display:block">our news</p>',
        '<p style="font-size:9px;color:#999">our news</p>',
        '<p style="line-height:0;height:0;border-color:#fff;mso-hide:all">our news</p>',
        '<p title="style=display:none hidden">our news</p>',
        '<img style="display:none" src=x>our news',
        '<p style="display:none"><p>our news',
        '<table><tr><td style="display:none"><b><td>our news</table>',
        '<ul><li style="display:none"><li>our news</ul>',
        '<div style="display:none">' + "<b>" * 50 + "</div>our news",
        "<!--[if !mso]><!--><p>our news</p><!--<![endif]--><!--[if mso]><p>twice</p><![endif]-->",
        "<title>a</title><style>p{}</style><script>if (a<b) c('<p>')</script>our news",
        """<p title="a > b" alt='c > d'>our news""",
        "<!DOCTYPE html><?xml version='1'?>our<br>news",
    ],
)
def test_honest_markup_leaves_its_text_visible(source):
    message = shown(source)
    assert (message.text, message.hidden, message.signals) == ("our news", "", set())


def test_a_word_split_by_a_comment_is_whole_and_signalled():
    message = shown("cheap vi<!-- a > b -->ag<!---->ra")
    assert (message.text, message.signals) == ("cheap viagra", {"word split by a comment"})


def test_inline_and_hidden_elements_do_not_part_a_word_but_blocks_do():
    assert shown("v<b>ia</b>g<div hidden>xx</div>ra<div>now</div>or<td>never").text == "viagra now or never"


def test_a_pile_of_zero_width_characters_does_not_part_a_word():
    assert shown("vi" + "&zwnj;" * 300 + "agra").text == "vi\u200bagra"


def test_entities_are_decoded_once():
    source = "caf&eacute;&nbspV&#x69;&#00000000000000097gr&#97; &amp;lt; &lt;b&gt; a < b &bogus; &#" + "9" * 5000 + ";"
    assert shown(source).text == "café Viagra &lt; <b> a < b &bogus; \ufffd"


def test_links_come_with_the_text_shown_for_them():
    source = """<a class=b HREF='http://evil.example/?a=1&amp;b=2&copy=3'><b>www.</b>bank.example</a>
        <a name=top></a><a href=&#104;ttp://two.example/>one<a href="http://three.example/\r\nx"><img src="https://i.example/p">
        </a><div hidden><a href="http://good.example/">good</a></div><form action="https://form.example/">"""
    assert shown(source).links[:5] == (
        ("http://evil.example/?a=1&b=2&copy=3", "www.bank.example"),
        ("http://two.example/", "one"),
        ("http://three.example/x", ""),
        ("https://i.example/p", ""),
        ("https://form.example/", ""),
    )


def test_tens_of_thousands_of_links_are_read_up_to_the_limit():
    message = shown("".join(f'<a href="http://example.com/{n}">link</a> ' for n in range(30_000)) + "the end")
    assert len(message.links) == MAX_LINKS
    assert message.text.endswith("the end")
    assert "too much markup" in message.signals


def test_markup_is_the_distinct_start_tags():
    assert shown("<p\r\n align=center>a</p><!-- b --><br><br><style>c</style>").markup == "<p align=center><br>"


def test_text_after_markup_that_never_closes_is_read_if_there_is_no_other():
    message = shown("<title><p>buy now</p")
    assert "buy now" in message.text
    assert "unclosed markup" in message.signals


def test_a_long_newsletter_is_within_the_limits():
    row = '<tr><td style="color:#333;padding:{0}px"><a href="https://example.com/{0}">story {0}</a>&nbsp;</td></tr>'
    message = shown("<table>" + "".join(row.format(n) for n in range(300)) + "</table>")
    assert message.text == " ".join(f"story {n}" for n in range(300))
    assert not message.signals


_WRAPPERS = {"<b>": False, "<div>": False, '<div style="display:none">': True, "<span hidden>": True}
_trees = st.recursive(st.just(None), lambda inner: st.tuples(st.sampled_from(list(_WRAPPERS)), st.lists(inner)))


@given(st.lists(_trees))
def test_each_word_of_a_well_formed_page_is_visible_or_hidden_as_its_ancestors_say(trees):
    words = {False: [], True: []}

    def written(tree, is_hidden):
        if tree is None:
            words[is_hidden].append(f"w{sum(map(len, words.values()))}")
            return f" {words[is_hidden][-1]} "
        tag, children = tree
        inner = "".join(written(child, is_hidden or _WRAPPERS[tag]) for child in children)
        return f"{tag}{inner}</{tag[1:-1].split()[0]}>"

    visible, hidden, _ = html.Pages(set()).read("".join(written(tree, False) for tree in trees).encode())
    assert (visible.split(), hidden.split()) == (words[False], words[True])
