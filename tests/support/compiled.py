"""Testing one component as the engine compiles it: with its blocks, but without Asserts."""

import ctypes

import numpy as np
from amaranth import Value

from waferlab.cosim.rtl.engine import native
from waferlab.cosim.rtl.engine.compiler.cells import cells_for
from waferlab.cosim.rtl.engine.compiler.circuit import Target, compile_circuit
from waferlab.cosim.rtl.engine.compiler.layout import Ports
from waferlab.hdl.lib.block import flat_ports


class Compiled:
    """`bench[port]` sets an input, or gives an output of this cycle, as a whole unsigned number."""

    def __init__(self, component):
        circuit = compile_circuit(component, Ports(), Target(1))
        self._map = circuit.map
        self._names = {id(value): name for name, (_, value) in flat_ports(component).items()}
        address = native.loaded(native.assembled(circuit.modules["lane"], "a test"), ["step"])
        self._step = ctypes.CFUNCTYPE(None, *[ctypes.c_size_t] * 5)(address("step"))
        self._scratch = np.zeros(self._map.scratch_bytes["lane"] // 8 + 1, np.uint64)
        self.reset()

    def reset(self):
        self._cells, self._following = np.zeros(self._map.cells, np.uint16), None
        self._pins = np.zeros(self._map.passing, np.uint16)
        for cell, value in self._map.initial:
            self._cells[cell] = value

    def __setitem__(self, port, value):
        slot, pins = self._place(port)
        value = 0xFFFF * bool(value) if slot.is_flag else int(value) % (1 << slot.width)
        pins[:] = np.frombuffer(value.to_bytes(pins.nbytes, "little"), "<u2")
        self._following = None

    def __getitem__(self, port):
        self._settle()
        slot, pins = self._place(port)
        return int.from_bytes(pins.tobytes(), "little") % (1 << slot.width)

    def tick(self):
        self._settle()
        self._cells, self._following = self._following, None

    def state(self):
        """All its registers and memories. A later tick leaves this array alone."""
        return self._cells

    def _settle(self):
        if self._following is None:
            self._following = self._cells.copy()
            places = self._following, self._pins, self._scratch
            self._step(*(each.ctypes.data for each in places), 0, 0)

    def _place(self, port):
        slot = self._map.ports[self._names[id(Value.cast(port))]]
        return slot, self._pins[slot.cell : slot.cell + cells_for(slot.width)]
