"""The two ways in which waferlab reports trouble."""


class InputError(ValueError):
    """The user's input is wrong. The message says how; the command line exits with status 2."""


class RunError(RuntimeError):
    """A run failed: a mismatch, stall or fault. The command line exits with status 1."""
