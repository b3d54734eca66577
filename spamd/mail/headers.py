"""What header values mean: encoded words, addresses and MIME parameters."""

import binascii
import re
from collections.abc import Iterable

from spamd.mail import charsets, transfer
from spamd.mail.message import Field, Message

MAX_VALUE_BYTES = 8192  # of one header; a few hundred recipients fit
MAX_PARAMETERS = 64  # a long file name comes in a dozen pieces

_ENCODED_WORD = re.compile(rb"=\?([^?\s*]{1,40}+)(?:\*[\w-]{0,20})?\?([bBqQ])\?([^?]*+)\?=")
_PARAMETER = re.compile(rb'[;\s]([^\s=;"]++)\s*+=\s*+(?:"([^"\\]*+(?:\\.[^"\\]*+)*)"?|([^;]*+))', re.S)
_QUOTED_PAIR = re.compile(rb'\\(["\\])')
_PERCENT = re.compile(rb"%(?=[0-9A-Fa-f]{2})")
_ONE_ADDRESS = re.compile(rb'(?:"([^"\\]*+)" *+|([^"<>(),:;\\]*+))<([^<>\s:]*+)>|([^\s"<>(),:;]++)')
_ADDRESS_TOKEN = re.compile(
    rb'"[^"\\]*+(?:\\.[^"\\]*+)*"?|\([^)]*+\)?|<[^<>]*+>?|[,;:]|(?:=\?[^?\s]*+\?.\?[^?\s]*+\?=|\[[^][]*+\]|[^"(<,;:])+'
)


def first(message: Message, name: bytes) -> bytes:
    """The value of the topmost header with this lower-case name; empty if there is none."""
    return value_of(message.headers, name)


def value_of(header: Iterable[Field], name: bytes) -> bytes:
    for found, value in header:
        if found == name:
            return value
    return b""


def decoded(value: bytes, charset: str = "") -> str:
    """A header's text. Raw 8-bit bytes that are not UTF-8 are read in `charset`, which is the body's."""
    if b"=?" not in value:
        return _unencoded(value, charset)
    pieces = _ENCODED_WORD.split(value[:MAX_VALUE_BYTES])
    texts = [_unencoded(pieces[0], charset)]
    run = b""  # adjacent words in one charset are decoded together, since senders split them inside a character
    for at in range(1, len(pieces), 4):
        label, encoding, word, gap = pieces[at : at + 4]
        run += transfer.from_base64(word) if encoding in b"bB" else binascii.a2b_qp(word, header=True)
        following = pieces[at + 4].lower() if at + 4 < len(pieces) and not gap.strip() else None
        if following != label.lower() or run.startswith((b"\xff\xfe", b"\xfe\xff")):
            texts.append(charsets.decode(run, label.lower().decode("latin-1")))
            run = b""
        if following is None:
            texts.append(_unencoded(gap, charset))
    return "".join(texts)


def _unencoded(value: bytes, charset: str) -> str:
    if 27 in value:  # Japanese senders put ISO-2022-JP into headers as it is
        return charsets.decode(value, "iso-2022-jp")
    try:
        return value.decode()
    except UnicodeDecodeError:
        return charsets.decode(value, charset if charsets.is_ascii_compatible(charset) else "")


def addresses(value: bytes, charset: str = "") -> list[tuple[str, str]]:
    """(display name, address) for each mailbox in an address header. The address keeps its letter case."""
    if plain := _ONE_ADDRESS.fullmatch(value):
        display = plain[1] or plain[2]
        return [(decoded(display.strip(), charset) if display else "", _unencoded(plain[3] or plain[4] or b"", ""))]
    found = []
    words: list[bytes] = []
    comment, angled = b"", None
    for token in [*_ADDRESS_TOKEN.findall(value[:MAX_VALUE_BYTES]), b","]:
        if token in b",;":
            phrase = b"".join(words).strip()
            if angled is not None or phrase:
                display, address = (comment, phrase) if angled is None else (_unquoted(words) or comment, angled)
                found.append((decoded(display, charset), _unencoded(address, "")))
            words, comment, angled = [], b"", None
        elif token == b":":  # what came before was the name of a group
            words = []
        elif token.startswith(b"("):
            comment = token.strip(b"() ")
        elif token.startswith(b"<"):
            angled = token.strip(b"<> \t")
            if angled.startswith(b"@"):  # a source route
                angled = angled.partition(b":")[2]
        elif angled is None:
            words.append(token)
    return found


def _unquoted(words: list[bytes]) -> bytes:
    bare = (_QUOTED_PAIR.sub(rb"\1", word[1:].removesuffix(b'"')) if word[0] == 34 else word for word in words)
    return b"".join(bare).strip()


def parameters(value: bytes) -> dict[bytes, bytes]:
    """The parameters of a MIME header by lower-case name. Of two with one name, the first stands."""
    found = {}
    for name, quoted, bare in _PARAMETER.findall(value)[MAX_PARAMETERS::-1]:
        found[name.lower()] = _QUOTED_PAIR.sub(rb"\1", quoted) if 92 in quoted else quoted or bare.strip()
    return found


def parameter(found: dict[bytes, bytes], name: bytes) -> tuple[bytes, str]:
    """One parameter's value, its RFC 2231 pieces joined, and the charset that they name."""
    pieces = [(found[name + b"*"], True)] if name + b"*" in found else []
    while (key := b"%s*%d" % (name, len(pieces))) in found or key + b"*" in found:
        pieces.append((found[key], False) if key in found else (found[key + b"*"], True))
    if not pieces:
        return found.get(name, b""), ""
    label = b""
    if pieces[0][1] and pieces[0][0].count(b"'") >= 2:
        label, _, rest = pieces[0][0].split(b"'", 2)
        pieces[0] = rest, True
    value = b"".join(_unescaped(piece) if escaped else piece for piece, escaped in pieces)
    return value, label.lower().decode("latin-1")


def _unescaped(piece: bytes) -> bytes:
    return binascii.a2b_qp(_PERCENT.sub(b"=", piece.replace(b"=", b"=3D")))
