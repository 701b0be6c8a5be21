"""How trouble becomes a message and an exit status, alike in every command."""

from waferlab.firmware.errors import InputError, RunError

RUN_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
EXPECTED = InputError, RunError, OSError, KeyboardInterrupt


def explain(error: BaseException) -> tuple[str, int]:
    """The message and the status for one of `EXPECTED`."""
    if isinstance(error, KeyboardInterrupt):
        return "error: interrupted", INTERRUPTED
    message = str(error)
    if isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}"
    # An error in a source starts with its file and line, where editors look for them.
    message = message if ": error: " in message else f"error: {message}"
    return message, RUN_FAILED if isinstance(error, RunError) else BAD_INPUT
