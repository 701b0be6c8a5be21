"""How the scalar core meets the rest of a tile. Each signature is as the core sees it."""

from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

ADDRESS_BITS = 16

START = data.StructLayout({"pc": ADDRESS_BITS, "argument": 32})


class FetchPort(wiring.Signature):
    """The word at `address` arrives in the cycle after `valid` and `ready`, and in no other.

    A request may change or vanish before it is granted. `ready` comes late in the cycle.
    """

    def __init__(self) -> None:
        super().__init__(
            {"valid": Out(1), "address": Out(ADDRESS_BITS), "ready": In(1), "data": In(32)}
        )


class DataPort(wiring.Signature):
    """An aligned access of `1 << size` bytes, which happens when `valid` and `ready`.

    Data sit in their byte lanes of the aligned word; `read_data` arrives in the next cycle.
    `error`, with `valid`, means that nothing is there and nothing happens, whatever `ready` is.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "address": Out(ADDRESS_BITS),
                "size": Out(2),
                "write": Out(1),
                "write_data": Out(32),
                "ready": In(1),
                "error": In(1),
                "read_data": In(32),
            }
        )


class FmaPort(wiring.Signature):
    """a * b + c on a multiply-adder that the tile may share; `half` is f16 in the low halves.

    `result` is valid `FMA_LATENCY` cycles after `valid` and `ready`, late in that cycle.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "half": Out(1),
                "a": Out(32),
                "b": Out(32),
                "c": Out(32),
                "ready": In(1),
                "result": In(32),
            }
        )


class ExtensionPort(wiring.Signature):
    """A legal instruction of the extension, which executes in the one cycle of `valid`.

    All outputs come from registers, except that `stall` gates `valid`. `stop` ends the task and
    resets sp. `refuse` comes late in the cycle: the instruction does not retire, and the tile
    stalls the core for good from the next cycle.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "instruction": Out(32),
                "rs1": Out(32),
                "rs2": Out(32),
                "stop": In(1),
                "refuse": In(1),
            }
        )
