"""How the scalar core meets the rest of a tile. Each signature is as the core sees it."""

from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.riscv.config import CoreConfig


def start_layout(address_bits: int) -> data.StructLayout:
    return data.StructLayout({"pc": address_bits, "argument": 32})


def retire_layout(address_bits: int) -> data.StructLayout:
    return data.StructLayout({"valid": 1, "pc": address_bits, "instruction": 32})


def fault_layout(address_bits: int) -> data.StructLayout:
    """`cause` is a `Trap`. `detail` is the address at fault, as far as it fits, or else 0."""
    return data.StructLayout({"valid": 1, "cause": 4, "pc": address_bits, "detail": address_bits})


class FetchPort(wiring.Signature):
    """The word at `address` arrives in the cycle after `valid` and `ready`, and in no other.

    A request may change or vanish before it is granted. `ready` comes late in the cycle.
    """

    def __init__(self, address_bits: int) -> None:
        super().__init__(
            {"valid": Out(1), "address": Out(address_bits), "ready": In(1), "data": In(32)}
        )


class DataPort(wiring.Signature):
    """An aligned access of `1 << size` bytes, which happens when `valid` and `ready`.

    Data sit in their byte lanes of the aligned word; `read_data` arrives in the next cycle.
    `error`, with `valid`, means that nothing is there and nothing happens, whatever `ready` is.
    """

    def __init__(self, address_bits: int) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "address": Out(address_bits),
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

    `result` is valid `CoreConfig.fma_latency` cycles after `valid` and `ready`, late in that cycle.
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
    """A legal instruction of the extension, which executes when `valid` and `ready`.

    All outputs come from registers, except that `stall` gates `valid`, and they stay steady while
    the instruction waits. `ready` is there if `extension_waits`, and is high unless driven.
    `result` is there if any instruction has rd, and is read in the cycle in which it executes.

    `stop` makes the instruction that executes end the task, and write sp in place of any rd.
    `refuse` comes late in the cycle: whatever `ready` is, the instruction does not retire, and the
    tile stalls the core for good from the next cycle.
    """

    def __init__(self, config: CoreConfig) -> None:
        members = {
            "valid": Out(1),
            "instruction": Out(32),
            "rs1": Out(32),
            "rs2": Out(32),
            "stop": In(1),
            "refuse": In(1),
        }
        if config.extension_waits:
            members["ready"] = In(1, init=1)
        if config.extension_returns:
            members["result"] = In(32)
        super().__init__(members)


def optional_ports(config: CoreConfig) -> dict[str, wiring.Member]:
    """The ports that a core has only if its config asks for them."""
    ports = {}
    if config.shared_fma:
        ports["fma"] = Out(FmaPort())
    if config.extension is not None:
        ports["extension"] = Out(ExtensionPort(config))
    return ports
