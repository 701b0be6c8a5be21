"""Trace words written by hand, for a row of PEs."""

from collections import defaultdict

import numpy as np
import pytest

from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.wse.lockstep import Lockstep
from waferlab.firmware.layout import Layout
from waferlab.firmware.wse.arch import WSE2
from waferlab.firmware.wse.assembly import assemble, register_writes
from waferlab.firmware.wse.registers import CODE_END, LAUNCH
from waferlab.firmware.wse.trace import LAUNCH_TASK, trace_layout

SP, T0, T1, T2, A0 = 2, 5, 6, 7, 10
END = SP, WSE2.sram_bytes


class Script:
    """`script[cycle, x]` holds a word's fields; an event is a dictionary of its own.

    Each PE is loaded and launched at address 0 without a trace, and starts its task in cycle 1.
    """

    def __init__(self, *sources, arch=WSE2):
        self.arch, self.trace = arch, trace_layout(arch)
        self.images = [assemble(source, arch=arch) for source in sources]
        self.words = defaultdict(lambda: {"busy": 1})
        for x in range(len(sources)):
            self[0, x]["writeback"] = {"register": SP, "value": WSE2.sram_bytes}
            self.start(1, x, LAUNCH_TASK)

    def __getitem__(self, place):
        return self.words[place]

    def start(self, cycle, x, task, argument=0):
        self[cycle, x]["task"] = {"id": task}
        self[cycle + 2, x]["writeback"] = {"register": A0, "value": argument}

    def retire(self, cycle, x, pc, *writes):
        """Retire one instruction a cycle from `pc`, each with a (register, value) or None."""
        for write in writes:
            word = int.from_bytes(self.images[x].data[pc : pc + 4], "little")
            self[cycle, x]["retire"] = {"pc": pc, "instruction": word}
            if write:
                self[cycle + 1, x]["writeback"] = {"register": write[0], "value": write[1]}
            cycle, pc = cycle + 1, pc + 4

    def cut(self, cycle):
        """Drop everything from `cycle` on."""
        for place in [place for place in self.words if place[0] >= cycle]:
            del self.words[place]

    def run(self, **asleep):
        lockstep = Lockstep(self.arch, len(self.images), 1)
        for x, image in enumerate(self.images):
            lockstep.poke(x, 0, 0, np.frombuffer(image.data, np.uint8))
            writes = {CODE_END.address: image.code_end, LAUNCH.address: 0, **register_writes(image)}
            for address, value in writes.items():
                lockstep.mesh.tiles[x, 0].bus.write(address, 2, value, by_host=True)
        end = max(cycle for cycle, _ in self.words) + 1
        for cycle in range(end):
            words = {
                (x, 0): _pack(self.trace, fields)
                for (at, x), fields in self.words.items()
                if at == cycle
            }
            lockstep.step(cycle, words)
        lockstep.all_asleep(end, **asleep)
        return lockstep


def refused(script, text):
    with pytest.raises(Mismatch, match=text) as caught:
        script.run()
    return caught.value.cycle


def arrive(script, cycle, color, payload=0, control=0):
    script[cycle, 0]["in_west"] = script[cycle + 1, 0]["out_ramp"] = {
        "payload": payload,
        "color": color,
        "control": control,
    }


def idle(source=""):
    script = Script(f"{source}\ntask.end")
    script.retire(4, 0, 0, END)
    return script


def fault(origin, cause, pc=0, detail=0, thread=0):
    return {"origin": origin, "cause": cause, "pc": pc, "detail": detail, "thread": thread}


def _pack(trace, fields):
    return trace.pack(
        **{
            name: layout.pack(valid=1, **value)
            if isinstance(layout := trace.fields[name], Layout)
            else value
            for name, value in fields.items()
        }
    )
