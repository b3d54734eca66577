"""All that sessions derive from one configuration, worked out once. A file that won't do is a UsageError."""

from spamd.config import Config
from spamd.config.smtp import domain_forms
from spamd.smtp import tls
from spamd.smtp.client import banner, own_name
from spamd.smtp.hop import Hop
from spamd.smtp.maildir import MaildirHop
from spamd.smtp.origin import ATTRIBUTES
from spamd.smtp.reply import Reply, multiline
from spamd.smtp.server_hop import ServerHop


class Setup:
    def __init__(self, config: Config) -> None:
        self.config, self.settings = config, config.smtp
        self.is_front = config.smtp.position == "front"
        self.is_after_queue = config.smtp.position == "after-queue"
        self.name, self.banner = own_name(config), banner(config)
        self.domains = frozenset(form for domain in config.smtp.domains for form in domain_forms(domain))
        self.tls = tls.server_context(config.smtp)
        hop = config.smtp.next_hop
        self.hop: Hop = ServerHop(config, hop) if hop and hop.scheme != "maildir" else maildir_of(config)

    def refusal(self, reply: Reply) -> Reply:
        """A refusal of our own. After the queue a 5xx would be a bounce, so there the mail waits for the admin."""
        return reply.deferred() if self.is_after_queue else reply

    def offers(self, is_trusted: bool, is_tls: bool) -> bytes:
        """The answer to EHLO. It promises only what the next hop can keep, so a client knows in time."""
        largest = min(self.settings.max_message_size, self.hop.size_limit or self.settings.max_message_size)
        size = "SIZE" if self.is_after_queue else f"SIZE {largest:d}"  # Postfix would bounce what is over a figure
        lines = [self.name, "PIPELINING", size, "ENHANCEDSTATUSCODES", *self.hop.extensions]
        if self.tls and not is_tls:
            lines.append("STARTTLS")
        if is_trusted:
            lines.append(f"XFORWARD {ATTRIBUTES}")
        return multiline(250, lines)


def maildir_of(config: Config) -> MaildirHop:
    hop = config.smtp.next_hop
    return MaildirHop(config.state_dir / (str(hop.place) if hop else "Maildir"), is_fallback=hop is None)
