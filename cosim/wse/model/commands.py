"""The command slots in a control wavelet's payload."""

from waferlab.firmware.wse.fabric import COMMAND_SLOTS, CONTROL_PAYLOAD, Opcode

_HIDE = CONTROL_PAYLOAD.mask("hide0")
_SLOTS = sum(
    CONTROL_PAYLOAD.mask(f"{field}{slot}")
    for field in ("op", "hide")
    for slot in range(COMMAND_SLOTS)
)


def opcode(payload: int) -> Opcode:
    return Opcode(CONTROL_PAYLOAD.unpack(payload).op0)


def is_hidden(payload: int) -> bool:
    return bool(payload & _HIDE)


def popped(payload: int) -> int:
    old = CONTROL_PAYLOAD.unpack(payload)._asdict()
    moved = {
        f"{field}{slot - 1}": old[f"{field}{slot}"]
        for field in ("op", "hide")
        for slot in range(1, COMMAND_SLOTS)
    }
    return payload & ~_SLOTS | CONTROL_PAYLOAD.pack(**moved, hide7=old["hide7"])
