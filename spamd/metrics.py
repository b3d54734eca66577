"""The metrics that more than one part feeds, and the exposition of all. A door declares its own beside its code.

`serve` sets PROMETHEUS_MULTIPROC_DIR before this module is imported, so every value is summed over its processes.
No label may hold an address, a domain or anything else that a sender chooses.
"""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10, 60)

MESSAGES = Counter("spamd_messages", "Messages, each counted once.", ["verdict", "action"])
SCORE = Histogram("spamd_message_score", "Scores of messages.", buckets=(-20, -15, -10, -5, 0, 2.5, 5, 10, 15, 20))
STAGE_SECONDS = Histogram("spamd_stage_duration_seconds", "Time in each stage.", ["stage"], buckets=SECONDS)
CONNECTIONS = Gauge("spamd_connections", "Open client connections.", ["door"], multiprocess_mode="livesum")

LESSONS = Counter("spamd_lessons", "Lessons learned by this node.", ["label", "source"])
CORRECTIONS = Counter("spamd_corrections", "Verdicts that people corrected.", ["kind"])


def exposition() -> bytes:
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
