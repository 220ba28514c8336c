"""Errors that are the user's to fix. Interfaces show their text, not a traceback."""


class VedetteError(Exception):
    """Something stopped the job; the message says what, and how to go on."""


class UsageError(VedetteError):
    """An argument or a settings file is wrong."""


class UnreadableVideoError(VedetteError):
    """A file cannot be read as a recording; the message is the cause."""


class DamagedArchiveError(VedetteError):
    """The archive's database is not what vedette wrote."""


class UnavailableFootageError(VedetteError):
    """A recording's file is gone, holds other footage now, or cannot be read."""
