"""The system calls about the process itself: who it is, its signals, and its end."""

import errno
import os
import signal
from collections.abc import Callable

from waferlab.cosim.sunway.host.calls.caller import Caller, Calls, Exit, Int
from waferlab.cosim.sunway.host.heap import CHUNK_BYTES
from waferlab.cosim.sunway.host.process import MAX_FILES

CALLS = Calls()

_SIGNALS, _SIG_IGN, _ACTION_BYTES = range(1, 65), 1, 24
_HARMLESS = signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH
_RLIMIT_STACK, _RLIMIT_NOFILE, _UNLIMITED = 3, 7, (1 << 64) - 1
_FUTEX_WAIT, _FUTEX_WAKE = 0, 1
_LACKING = {
    "start a thread or another process": (220, 435),
    "run another program": (221, 281),
    "make a pipe, as system() and popen() do": (59,),
    "open a socket": (198, 199),
    "wait for a signal": (133, 137),
}


def _lacking(what: str) -> Callable[[Caller], None]:
    def refuse(caller: Caller) -> None:
        """An error code would not do: many programs ignore it, and print a wrong result."""
        raise caller.refusal(f"tried to {what}, which a program cannot do on this machine")

    return refuse


for _what, _numbers in _LACKING.items():
    CALLS(*_numbers)(_lacking(_what))


@CALLS(93, 94)
def exit_group(_: Caller, status: Int) -> None:
    raise Exit(status & 0xFF)


def deliver(caller: Caller, number: int) -> None:
    """A signal is ignored, or it ends the job. The cores have no way to enter a handler."""
    handler = int.from_bytes(caller.process.actions.get(number, b"")[:8], "little")
    if handler == _SIG_IGN or (number in _HARMLESS and not handler):
        return
    if number == signal.SIGPIPE:  # as in a shell, `| head` ends a program without a word
        raise Exit(128 + number, ends_job=True)
    name = next((each.name for each in signal.Signals if each == number), f"the signal {number}")
    what = "aborted" if number == signal.SIGABRT else f"raised {name}"
    raise caller.refusal(what + ", and a signal's handler cannot run here" * bool(handler))


@CALLS(129, 130)
def kill(caller: Caller, target: Int, number: Int) -> None:
    if target not in (0, caller.process.pid):
        raise OSError(errno.ESRCH, "")
    if number and number not in _SIGNALS:
        raise OSError(errno.EINVAL, "")
    if number:
        deliver(caller, number)


@CALLS(131)
def tgkill(caller: Caller, _: Int, target: Int, number: Int) -> None:
    kill(caller, target, number)


@CALLS(134)
def sigaction(caller: Caller, number: Int, new: int, old: int) -> None:
    if number not in _SIGNALS or (new and number in (signal.SIGKILL, signal.SIGSTOP)):
        raise OSError(errno.EINVAL, "")
    before = caller.process.actions.get(number, bytes(_ACTION_BYTES))
    if new:
        caller.process.actions[number] = caller.space.read(new, _ACTION_BYTES)
    if old:
        caller.space.write(old, before)


@CALLS(135)
def sigprocmask(caller: Caller, _how: Int, _new: int, old: int) -> None:
    if old:
        caller.space.write(old, bytes(8))


@CALLS(98)
def futex(caller: Caller, address: int, operation: Int, expected: Int) -> None:
    if operation & 0x7F == _FUTEX_WAIT:
        if caller.space.unpack("i", address) != (expected,):
            raise OSError(errno.EAGAIN, "")
        raise caller.refusal("waits for a lock of the C library's that is already held")
    if operation & 0x7F != _FUTEX_WAKE:
        raise OSError(errno.ENOSYS, "")


@CALLS(96, 172, 178)
def getpid(caller: Caller) -> int:
    """Also set_tid_address and gettid."""
    return caller.process.pid


@CALLS(173)
def getppid(_: Caller) -> int:
    return 1


@CALLS(174, 175)
def getuid(_: Caller) -> int:
    return os.getuid()


@CALLS(176, 177)
def getgid(_: Caller) -> int:
    return os.getgid()


@CALLS(81, 99, 122, 124, 132, 164)
def accept(_: Caller) -> None:
    """sync, set_robust_list, sched_setaffinity, sched_yield, sigaltstack and setrlimit."""


@CALLS(123)
def sched_getaffinity(caller: Caller, _pid: Int, _size: int, address: int) -> int:
    caller.space.pack("Q", address, 1)
    return 8


@CALLS(160)
def uname(caller: Caller, address: int) -> None:
    chip = caller.process.rank.number // caller.launched.job.floorplan.groups
    names = "Linux", f"chip{chip}", "waferlab", "waferlab", "riscv64", ""
    caller.space.pack("65s" * len(names), address, *map(str.encode, names))


@CALLS(179)
def sysinfo(caller: Caller, address: int) -> None:
    memory = caller.launched.job.floorplan.arch.memory_bytes
    caller.space.pack("32x2Q32xH22xI4x", address, memory, len(caller.process.layout.heap), 1, 1)


@CALLS(163)
def getrlimit(caller: Caller, resource: Int, address: int) -> None:
    limits = {_RLIMIT_STACK: len(caller.process.layout.mpe_stack), _RLIMIT_NOFILE: MAX_FILES}
    caller.space.pack("2Q", address, *[limits.get(resource, _UNLIMITED)] * 2)


@CALLS(261)
def prlimit(caller: Caller, _pid: Int, resource: Int, _new: int, old: int) -> None:
    if old:
        getrlimit(caller, resource, old)


@CALLS(278)
def getrandom(caller: Caller, address: int, size: int) -> int:
    caller.space.write(address, data := caller.process.random.randbytes(min(size, CHUNK_BYTES)))
    return len(data)
