"""The calls that Linux lacks: the CPEs' `printf` and `assert`, and MPI's."""

import struct
import sys

from waferlab.cosim.sunway.diagnose import mpi
from waferlab.cosim.sunway.host.calls import descriptors
from waferlab.cosim.sunway.host.calls.caller import Caller, Calls, Exit, Int
from waferlab.cosim.sunway.host.formatting import formatted
from waferlab.cosim.sunway.space import BadPointer
from waferlab.firmware.diagnostics import printable
from waferlab.firmware.errors import RunError
from waferlab.firmware.sunway.calls import Call

CALLS = Calls()


def _shown(text: bytes) -> str:
    return printable(text.decode(errors="replace"))


@CALLS(Call.VPRINTF)
def vprintf(caller: Caller, number: Int, template: int, arguments: int) -> int:
    try:
        text = formatted(caller.space, template, arguments)
    except BadPointer as bad:
        raise caller.refusal(f"gave printf the bad pointer {bad.address:#x}") from None
    return descriptors.put(caller, number, text)


@CALLS(Call.ASSERT)
def assertion(caller: Caller, text: int, file: int, line: Int) -> None:
    try:
        condition, name = (_shown(caller.space.string(each)) for each in (text, file))
    except BadPointer:
        raise caller.refusal("failed an assertion") from None
    raise caller.refusal(f"failed the assertion `{condition}` of {name}:{line}")


def _mpi_report(caller: Caller, what: str) -> str:
    return mpi.report(caller.launched, caller.process.rank, what)


@CALLS(Call.MPI_DELIVER)
def deliver(caller: Caller, peer: int, writes: int, count: int) -> None:
    space, ranks = caller.space, caller.launched.ranks
    if peer >= len(ranks):
        raise caller.refusal(f"sent to rank {peer}, which does not exist")
    try:
        table = list(struct.iter_unpack("<3Q", space.read(writes, 24 * count)))
        for to, _, size in table:
            ranks[peer].space().check_writable(to, size)
        data = [(to, space.read(source, size)) for to, source, size in table]
    except BadPointer as bad:
        what = f"the buffer at {bad.address:#x}, for a message to rank {peer}, is outside memory"
        raise RunError(_mpi_report(caller, what)) from None
    caller.resumes_at = caller.network.send(caller.process.rank, ranks[peer], data)


@CALLS(Call.MPI_MISUSE)
def misuse(caller: Caller, template: int, arguments: int) -> None:
    raise RunError(_mpi_report(caller, _shown(formatted(caller.space, template, arguments))))


@CALLS(Call.MPI_ABORT)
def abort(caller: Caller, code: Int) -> None:
    print(_mpi_report(caller, f"the job ends with the code {code}"), file=sys.stderr)
    raise Exit(code & 0xFF or int(code != 0), ends_job=True)
