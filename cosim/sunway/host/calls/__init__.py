"""The system calls. docs/sunway/running.md says which there are."""

import errno

from waferlab.cosim.run import messages
from waferlab.cosim.sunway.host.calls import descriptors, memory, own, paths, processes, time
from waferlab.cosim.sunway.host.calls.caller import Caller

__all__ = ["serve"]

_HANDLERS = {
    number: handler
    for each in (descriptors, memory, own, paths, processes, time)
    for number, handler in each.CALLS.handlers.items()
}


def serve(caller: Caller, number: int, arguments: list[int]) -> int:
    """The result for a0, as Linux gives it. A call that ends the rank or the job raises."""
    if number not in _HANDLERS:
        messages.warn_once(f"the system call {number} is not served, and failed with ENOSYS")
        return -errno.ENOSYS
    try:
        return _HANDLERS[number](caller, arguments) or 0
    except OSError as error:
        return -(error.errno or errno.EIO)
    except OverflowError:  # a number that the host's own call cannot take
        return -errno.EINVAL
