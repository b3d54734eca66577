"""The IMAP learner's metrics. No label names an account or a server: `status` and the dashboard do."""

from typing import get_args

from prometheus_client import Counter, Gauge

from spamd.imap.trouble import Kind

ACCOUNTS = Gauge("spamd_imap_accounts", "Accounts that this node looks after.", ["state"], multiprocess_mode="livesum")
CONNECTIONS = Gauge("spamd_imap_connections", "Open IMAP sessions.", multiprocess_mode="livesum")
ERRORS = Counter("spamd_imap_errors", "Failures to log in to an account or to read it.", ["kind"])
LAST_LESSON = Gauge(
    "spamd_imap_last_lesson_timestamp_seconds", "When a folder last taught a lesson.", multiprocess_mode="livemax"
)

for _kind in get_args(Kind):  # a counter that starts at zero shows its first increase
    ERRORS.labels(_kind)
