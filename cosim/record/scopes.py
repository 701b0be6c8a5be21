"""What is where in a dump. docs/how-to/waves.md describes it."""

from waferlab.firmware.grid import PE

NS_PER_CYCLE = 10
TOP, TRACE, DECODED = "top", "trace", "decoded"
CYCLE, COMPLETE = "cycle", "complete"  # in TOP
INSTRUCTION, LINE = "instruction", "line"  # in DECODED, beside the lanes of a `TraceDecoder`
RETIRE = "retire"  # in TRACE. If a PE has several cores, these three start with a core's name


def is_of_core(lane: str) -> bool:
    return lane.endswith((LINE, INSTRUCTION))


def pe_scope(pe: PE) -> tuple[str, str]:
    return TOP, f"pe_{pe[0]}_{pe[1]}"
