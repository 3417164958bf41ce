"""Errors that are the user's to mend. The command line prints them without a traceback."""


class InputError(Exception):
    """A file or table cannot be used. The message names the cause and how to mend it."""


class UsageError(InputError):
    """An option or setting has a value that cannot be used."""
