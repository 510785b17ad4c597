"""The failures a user can act on. The command prints the message alone and exits with `exit_code`."""


class LangrecError(Exception):
    """The run cannot go on, for a reason that the message names."""

    exit_code = 1


class InputError(LangrecError, ValueError):
    """Bad input or settings."""

    exit_code = 2


class GateError(LangrecError):
    """A finished run was not published, because it failed a gate."""

    exit_code = 3
