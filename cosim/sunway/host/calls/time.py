"""The clocks. All show simulated time, which is 0 at reset, so every run sees the same."""

import errno

from waferlab.cosim.sunway.host.calls.caller import Caller, Calls, Int

CALLS = Calls()

_CLOCKS, _PROCESSOR_CLOCKS = range(12), (2, 3)
_TIMER_ABSTIME, _RUSAGE_CHILDREN = 1, -1
_NANO, _TICK = 10**9, 10**7  # nanoseconds
_LONGEST_SLEEP = 1 << 55  # cycles


def _nanoseconds(caller: Caller, clock: int = 0) -> int:
    if clock not in _CLOCKS:
        raise OSError(errno.EINVAL, "")
    rank, asleep = caller.process.rank, caller.process.slept if clock in _PROCESSOR_CLOCKS else 0
    return max(0, rank.backend.cycle - asleep) * 1000 // rank.floorplan.arch.clock_mhz


@CALLS(113)
def clock_gettime(caller: Caller, clock: Int, address: int) -> None:
    caller.space.pack("2q", address, *divmod(_nanoseconds(caller, clock), _NANO))


@CALLS(114)
def clock_getres(caller: Caller, clock: Int, address: int) -> None:
    _nanoseconds(caller, clock)
    if address:
        caller.space.pack(
            "2q", address, 0, -(-1000 // caller.process.rank.floorplan.arch.clock_mhz)
        )


@CALLS(169)
def gettimeofday(caller: Caller, address: int) -> None:
    if address:
        caller.space.pack("2q", address, *divmod(_nanoseconds(caller) // 1000, 10**6))


@CALLS(153)
def times(caller: Caller, address: int) -> int:
    if address:
        caller.space.pack("q24x", address, _nanoseconds(caller, _PROCESSOR_CLOCKS[0]) // _TICK)
    return _nanoseconds(caller) // _TICK


@CALLS(165)
def getrusage(caller: Caller, whose: Int, address: int) -> None:
    used = 0 if whose == _RUSAGE_CHILDREN else _nanoseconds(caller, _PROCESSOR_CLOCKS[0])
    caller.space.pack("2q128x", address, *divmod(used // 1000, 10**6))


@CALLS(101)
def nanosleep(caller: Caller, address: int) -> None:
    clock_nanosleep(caller, 0, 0, address)


@CALLS(115)
def clock_nanosleep(caller: Caller, _: Int, flags: Int, address: int) -> None:
    seconds, nanoseconds = caller.space.unpack("2q", address)
    if seconds < 0 or not 0 <= nanoseconds < _NANO:
        raise OSError(errno.EINVAL, "")
    rank = caller.process.rank
    now = rank.backend.cycle
    cycles = -(-(seconds * _NANO + nanoseconds) * rank.floorplan.arch.clock_mhz // 1000)
    caller.resumes_at = max(now, cycles if flags & _TIMER_ABSTIME else now + cycles)
    if caller.resumes_at > _LONGEST_SLEEP:
        raise caller.refusal(f"sleeps for {seconds:,} seconds, which is beyond the simulated clock")
    if caller.core == rank.mpe:
        caller.process.slept += caller.resumes_at - now
