"""Mail shaped like today's, which no public corpus holds: long signatures, table-built HTML, large attachments."""

import base64
import binascii
import random
import re
import textwrap

_BLOCK = (
    '<table role="presentation" width="100%" cellpadding="0" cellspacing="0" border="0" class="row-{number}" '
    'style="border-collapse:collapse;background-color:#ffffff;max-width:600px"><tr><td align="left" valign="top" '
    'style="padding:12px 24px;font-family:Helvetica,Arial,sans-serif;font-size:15px;line-height:22px;color:#333333">\n'
    '<!--[if mso]><table><tr><td width="552"><![endif]--><img src="https://img.example.com/{token}.png" width="552" '
    'alt="" style="display:block;border:0;height:auto">\n<p style="margin:0 0 12px">{text}&nbsp;&rsquo;</p>\n'
    '<a href="https://click.example.com/ls/click?upn={token}{token}" target="_blank" style="color:#1a73e8;'
    'text-decoration:none">{label}</a><!--[if mso]></td></tr></table><![endif]--></td></tr></table>\n'
)
_RULE = "@media (max-width:620px){{.row-{number} td{{padding:8px 12px!important;font-size:14px!important}}}}\n"


class Writer:
    """Takes its words from real mail, so that a model trained on that mail knows some of them."""

    def __init__(self, messages):
        self._words = re.findall(r"\b[a-z]{2,12}\b", b" ".join(raw[-2000:] for raw in messages[:300]).decode("latin-1"))
        self._chance = random.Random(0)

    def newsletter(self):
        """30 to 100 KB of HTML, with a text alternative."""
        size, blocks, texts = self._chance.randint(30_000, 100_000), [], []
        while sum(map(len, blocks)) < size:
            texts.append(self._text(30))
            blocks.append(_BLOCK.format(number=len(blocks), token=self._token(45), text=texts[-1], label=self._text(3)))
        style = "".join(_RULE.format(number=number) for number in range(30))
        preview = f'<div style="display:none;max-height:0">{self._text(10)}{"&zwnj;&nbsp;" * 80}</div>'
        html = f"<!DOCTYPE html><html><head><style>{style}</style></head><body>{preview}{''.join(blocks)}</body></html>"
        return self._message("alternative", [_text_part("plain", "\n\n".join(texts)), _text_part("html", html)])

    def with_attachment(self, size):
        """A short note and a file; about `size` bytes in all."""
        file = base64.encodebytes(self._chance.randbytes(size * 57 // 78))
        head = b'Content-Type: application/pdf\nContent-Disposition: attachment; filename="report.pdf"\n'
        head += b"Content-Transfer-Encoding: base64\n\n"
        return self._message("mixed", [_text_part("plain", self._text(80)), head + file])

    def _text(self, count):
        start = self._chance.randrange(len(self._words) - count)
        return " ".join(self._words[start : start + count])

    def _token(self, size):
        return base64.urlsafe_b64encode(self._chance.randbytes(size)).decode()

    def _message(self, kind, parts):
        def signed(name, tags):
            signature = "\n\t".join(textwrap.wrap(self._token(256), 72))
            names = "from:to:subject:date:message-id:mime-version:content-type:list-unsubscribe"
            return f"{name}: {tags}a=rsa-sha256; d=example.com; s=s1;\n\th={names};\n\tb={signature}"

        date, head = "Mon, 4 Jan 2027 10:00:00 +0000", []
        for hop in (2, 1):
            head += [
                f"Received: from out{hop}.example.com (out{hop}.example.com [198.51.100.{hop}])\n"
                f"\tby mx.example.org with ESMTPS id {self._token(9)} (version=TLS1_3); {date}",
                signed("ARC-Seal", f"i={hop}; cv=pass; "),
                signed("ARC-Message-Signature", f"i={hop}; c=relaxed/relaxed; "),
                f"ARC-Authentication-Results: i={hop}; mx.example.com; dkim=pass; spf=pass; dmarc=pass",
                signed("DKIM-Signature", "v=1; c=relaxed/relaxed; "),
            ]
        head += [
            f"From: News <news@example.com>\nTo: user@example.org\nSubject: {self._text(7)}\nDate: {date}",
            f"Message-ID: <{self._token(18)}@example.com>\nX-Tracking: {self._token(300)}",
            f"List-Unsubscribe: <https://example.com/u/{self._token(90)}>\nMIME-Version: 1.0",
            f'Content-Type: multipart/{kind}; boundary="=_part"\n',
        ]
        return b"\n--=_part\n".join(["\n".join(head).encode(), *parts]) + b"\n--=_part--\n"


def _text_part(subtype, text):
    head = f"Content-Type: text/{subtype}; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n"
    return head.encode() + binascii.b2a_qp(text.encode())
