"""Mail on disk, as clients and servers leave it.

A path that is not there is a UsageError at once. One bad file stops nothing: its `Source.read` raises `Unreadable`.
"""

from spamd.mailboxes.folders import folder_role
from spamd.mailboxes.search import find, is_junk_folder, read_index
from spamd.mailboxes.source import Source, Unreadable

__all__ = ["Source", "Unreadable", "find", "folder_role", "is_junk_folder", "read_index"]
