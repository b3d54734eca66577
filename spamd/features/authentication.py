"""SPF, DKIM and DMARC, as the site's own verifiers report them in `Authentication-Results` (RFC 8601)."""

from collections.abc import Sequence

from spamd.mail.message import Message


def authenticated_domain(message: Message, authserv_ids: Sequence[str]) -> str:
    return ""
