"""Real mail of every shape, with the standard library as the oracle."""

import email
import email.policy

import pytest

from spamd.mail.mime import MESSAGE_TYPES
from spamd.mail.reader import read
from tests.fuzz.checks import check_message

pytestmark = pytest.mark.corpora

WHERE_WE_ARE_MORE_LENIENT = {
    "mail-parser/legacy/035.eml": {"file name"},  # backslashes in a Windows path
    "mail-parser/legacy/039.eml": {"file name"},
    "mail-parser/thirdparty/003.eml": {"text"},  # spaces after the name in Content-Transfer-Encoding
    "mikel-mail/attachment_emails/attachment_with_base64_encoded_name.eml": {"file name"},  # no quotes
    "mikel-mail/attachment_emails/attachment_with_unquoted_name.eml": {"file name"},
    "mikel-mail/mime_emails/raw_email_with_binary_encoded.eml": {"types"},  # no quotes round a boundary with "="
    "mikel-mail/mime_emails/raw_email_with_illegal_boundary.eml": {"types"},
    "mikel-mail/plain_emails/raw_email_bad_time.eml": {"types"},
}


def parts_of(part):
    """The standard library also splits delivery reports and the like, which hold no message."""
    yield part
    is_message = part.get_content_type() in MESSAGE_TYPES and part.get("content-transfer-encoding") != "base64"
    if part.is_multipart() and (part.get_content_maintype() == "multipart" or is_message):
        for child in part.get_payload():
            yield from parts_of(child)


def differences(raw):
    ours, oracle = read(raw), email.message_from_bytes(raw, policy=email.policy.default)
    parts = list(parts_of(oracle))
    subject = " ".join(str(oracle.get("subject", "")).split())
    if ours.subject != subject and "\ufffd" not in subject:  # we know more charsets
        yield "subject"
    if [part.content_type for part in ours.parts] != [part.get_content_type() for part in parts]:
        yield "types"
        return
    for mine, theirs in zip(ours.parts, parts, strict=True):
        if mine.filename.strip() != (name := theirs.get_filename("")) and "\ufffd" not in name:
            yield "file name"
    if all(part.get_content_type() != "multipart/alternative" for part in parts):
        for part in parts:
            if part.get_content_type() == "text/plain" and not part.is_attachment() and part.get_content_charset():
                text = part.get_payload(decode=True).decode(_codec(part), "replace")
                if any(word not in ours.text for word in text.split()[:50] if "\ufffd" not in word):
                    yield "text"


def _codec(part):
    return {"iso-8859-1": "cp1252", "ks_c_5601-1987": "cp949", "x-unknown": "ascii"}.get(
        label := part.get_content_charset(), label
    )


def test_every_sample_reads_as_the_standard_library_reads_it(corpus):
    folder = corpus("mime-samples")
    files = sorted(folder.rglob("*.eml"))
    assert len(files) > 150
    found = {}
    for file in files:
        check_message(file.read_bytes())
        if different := set(differences(file.read_bytes())):
            found[str(file.relative_to(folder))] = different
    assert found == WHERE_WE_ARE_MORE_LENIENT
