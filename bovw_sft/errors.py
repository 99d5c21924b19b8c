"""The errors that a user can act on. Each message is one line that names the cause and the remedy."""


class UserError(Exception):
    """A mistake in what the user gave or asked for; shown without a traceback."""


class UnreadableError(UserError):
    """One input file cannot be used. A batch reports it and goes on."""


class BusyError(UserError):
    """Another run holds the work folder."""
