"""The one error that is addressed to the person running a command."""


class UsageError(Exception):
    """Something that the user can put right. It is shown as a message, never as a traceback."""
