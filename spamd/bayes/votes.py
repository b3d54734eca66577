"""What the accounts' votes on one message come to."""

from spamd.bayes.lesson import ADMIN, Label, Vote

MOST_VOTES = 25  # kept for one message; mail to all staff would otherwise gather one from every account


def cast(votes: tuple[Vote, ...], vote: Vote) -> tuple[Vote, ...]:
    """The votes once this one has replaced its account's last. They come back as they were if it says nothing new."""
    last = next((each for each in votes if each.account == vote.account), None)
    if last and last.rank > vote.rank:
        return votes
    others = [each for each in votes if each is not last]
    after = tuple(sorted([*others, vote], key=lambda each: (each.rank, each.time))[-MOST_VOTES:])
    is_repeat = last and (last.label, last.rank) == (vote.label, vote.rank)
    return votes if is_repeat and decide(after) == decide(votes) else after


def decide(votes: tuple[Vote, ...]) -> Label:
    """The majority of the highest rank, and in a tie its latest vote. `votes` are in the order that `cast` gives."""
    latest = votes[-1]
    agree = [each.label == latest.label for each in votes if each.rank == latest.rank]
    if 2 * sum(agree) >= len(agree):
        return latest.label
    return "ham" if latest.label == "spam" else "spam"


def sponsor(votes: tuple[Vote, ...], label: Label) -> str:
    """The account on whose word alone the label stands, or ADMIN if there is none."""
    if len(votes) == 1:
        return votes[0].account
    backers = [each.account for each in votes if each.label == label and each.rank == votes[-1].rank]
    return backers[0] if len(backers) == 1 else ADMIN
