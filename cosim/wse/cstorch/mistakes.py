"""A script's mistake inside a traced function, shown without the tracer's dozens of frames."""

import traceback
from types import FrameType, TracebackType

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.capture.origins import is_users

_CHECKS = RuntimeError, ValueError, IndexError, AssertionError  # what PyTorch's checks raise


def as_the_scripts(error: Exception) -> Exception:
    """PyTorch's refusal becomes a message with the line. A fault of ours is left as it is."""
    frames = [*traceback.walk_tb(error.__traceback__)]
    own = [(frame, line) for frame, line in frames if is_users(frame)]
    if isinstance(error, InputError) or not own:
        return error
    if frames[-1] == own[-1]:
        kept = None
        for frame, line in reversed(own):
            kept = TracebackType(kept, frame, frame.f_lasti, line)
        return error.with_traceback(kept)
    if isinstance(error, _CHECKS) and _is_pytorchs(frames[-1][0]):
        frame, line = own[-1]
        return InputError(f"{frame.f_code.co_filename}:{line}: PyTorch refuses this: {error}")
    return error


def _is_pytorchs(frame: FrameType) -> bool:
    """A mode only hands a call on to PyTorch's C++."""
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package == "torch" or frame.f_code.co_name == "__torch_function__"
