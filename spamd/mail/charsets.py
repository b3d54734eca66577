"""Text from bytes and a charset label, as mail clients show it. Bytes that do not fit become U+FFFD."""

import codecs
from functools import cache, lru_cache

# Where mail differs from the web. Browsers refuse the 7-bit encodings that mail clients show, and a wider codec of the
# same family reads what senders really write under the narrow label.
_MAIL_CODECS = {
    "utf-7": "utf-7",
    "unicode-1-1-utf-7": "utf-7",
    "iso-2022-kr": "iso2022_kr",
    "csiso2022kr": "iso2022_kr",
    "hz-gb-2312": "hz",
    "utf-16": "utf-16",
    "utf-32": "utf-32",
    "cp932": "cp932",
    "cp936": "gb18030",
    "cp949": "cp949",
    "cp950": "cp950",
    "cp850": "cp850",
    "ibm850": "cp850",
}
_WIDER = {"gbk": "gb18030", "shift_jis": "cp932", "iso2022_jp": "iso2022_jp_ext", "euc_jp": "euc_jis_2004"}
_UNLABELLED = ("", "us-ascii", "ascii")
_ONE_BYTE = ("cp12", "cp8", "iso8859", "koi8", "mac")
_SEVEN_BIT = ("utf-7", "utf-16", "utf-32", "iso2022", "hz")  # in these, bytes that look like ASCII need not be


@lru_cache(maxsize=256)
def codec_for(label: str) -> str:
    """Python's name for the charset with this lower-case label; "" if the label says nothing that we can use."""
    if label in _UNLABELLED:
        return ""
    if label == "utf-8":
        return label
    if label in _MAIL_CODECS:
        return _MAIL_CODECS[label]
    import webencodings

    try:
        encoding = webencodings.lookup(label)
        if encoding is None or encoding.name in ("replacement", "x-user-defined"):
            return ""
        name = codecs.lookup(encoding.codec_info.name).name
    except LookupError:
        return ""
    return _WIDER.get(name, name)


def is_known(label: str) -> bool:
    return label in _UNLABELLED or bool(codec_for(label))


def is_ascii_compatible(label: str) -> bool:
    return not codec_for(label).startswith(_SEVEN_BIT)


def decode(data: bytes, label: str) -> str:
    """Without a usable label, it is UTF-8 if it can be, and else Windows-1252."""
    if codec := codec_for(label):
        if codec == "utf-7":  # the one codec that lets lone surrogates through, which nothing could encode again
            return data.decode(codec, "replace").encode("utf-8", "replace").decode()
        if codec.startswith(_ONE_BYTE):
            return _by_table(data, codec)
        try:
            return data.decode(codec, "replace")
        except RuntimeError:  # the ISO-2022 codecs raise it on some escape sequences, whatever the error handler
            pass
    try:
        return codecs.utf_8_decode(data)[0]  # forgives a last character that was cut short
    except UnicodeDecodeError:
        return _by_table(data, "cp1252")


def _by_table(data: bytes, codec: str) -> str:
    """As `decode(codec, "replace")`, which takes a hundred times as long over each byte that the charset lacks."""
    return codecs.charmap_decode(data, "strict", _table(codec))[0]


@cache
def _table(codec: str) -> str:
    return bytes(range(256)).decode(codec, "replace")


def to_utf8(data: bytes, label: str) -> bytes:
    if label == "utf-8" or (data.isascii() and is_ascii_compatible(label)):
        return data
    return decode(data, label).encode()
