"""The failures that a user is told about. Each message is one line: what was wrong, where, and what to do."""


class SpamdError(Exception):
    """The job could not be done. A command prints it and exits with `exit_code`."""

    exit_code = 1


class UsageError(SpamdError):
    """The command line, the configuration or a file that it names is wrong."""

    exit_code = 2


class StoreError(SpamdError):
    """Redis is away, or refused. Nothing was changed by halves, so the same call may be made again."""
