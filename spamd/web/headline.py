"""The one sentence on health: whether mail flows, the worst that is wrong, and what to do about it."""

from typing import NamedTuple

from spamd.health import Finding, Level, Part, mail_can_flow
from spamd.store.history import ACTIONS, BY_ACTION, BY_VERDICT, SPANS, VERDICTS, Tally

MINUTES = SPANS["hour"]
LATELY = 5  # the last of those
FEWEST_TO_JUDGE = 5  # a full mailbox or two is no outage
_WORST_FIRST: tuple[Part, ...] = ("relay", "next hop", "redis", "certificate", "imap", "model", "configuration")


class Headline(NamedTuple):
    level: Level
    text: str
    fix: str = ""


def is_starting(findings: list[Finding]) -> bool:
    return not any(finding.part == "relay" for finding in findings)


def worst_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda f: (("failure", "warning", "ok").index(f.level), _WORST_FIRST.index(f.part)))


def traffic_findings(lately: Tally) -> list[Finding]:
    """What no probe sees: a next hop that answers it but takes no mail, and mail that could not be scored."""
    by_action = dict(zip(ACTIONS, lately[BY_ACTION].tolist(), strict=True))
    not_taken = by_action["deferred"] + by_action["refused"]
    recently = f"messages in the last {LATELY} minutes"
    found = []
    if not_taken >= FEWEST_TO_JUDGE and not_taken > by_action["delivered"]:
        text = f"the next hop did not take {not_taken:,} of {not_taken + by_action['delivered']:,} {recently}"
        found.append(Finding("next hop", "warning", text, "read its replies under Undelivered below, and then its log"))
    if unscanned := int(lately[BY_VERDICT][VERDICTS.index("unscanned")]):
        text = f"{unscanned:,} of {lately[BY_VERDICT].sum():,} {recently} passed unscanned"
        found.append(Finding("relay", "warning", text, "look for `unscanned` in the log"))
    return found


def headline(findings: list[Finding], quiet: bool) -> Headline:
    """`quiet`: no message has come lately."""
    if is_starting(findings):
        return Headline("warning", "spamd is starting.")
    worst = worst_first(findings)[0]
    flow = "Mail can flow" if quiet else "Mail is flowing"
    if worst.level == "ok":
        rest = f", and no mail has passed in the last {LATELY} minutes" if quiet else ", and mail is flowing"
        return Headline("ok", f"All is well: the filter is ready{rest}.")
    opening = f"{flow}, but" if mail_can_flow(findings) else "Mail is not flowing:"
    if worst.part == "next hop" and worst.level == "warning":
        opening = "Mail may be held up:"
    return Headline(worst.level, f"{opening} {worst.text}.", worst.fix)
