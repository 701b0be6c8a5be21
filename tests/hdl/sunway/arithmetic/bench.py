"""Sixteen arithmetic units side by side, as the engine compiles them."""

import ctypes
import functools

import numpy as np

from waferlab.cosim.rtl.engine import native
from waferlab.cosim.rtl.engine.compiler.cells import cells_for
from waferlab.cosim.rtl.engine.compiler.circuit import Target, compile_circuit
from waferlab.cosim.rtl.engine.compiler.layout import Ports
from waferlab.hdl.sunway.arithmetic.unit import Arithmetic
from waferlab.hdl.sunway.ports import RESULT

UNITS = 16
RESULT_CELLS = -(-RESULT.size // 16)


@functools.cache
def _compiled(arch):
    target = Target(UNITS, blends=native.processor().has("avx2"))
    circuit = compile_circuit(Arithmetic(arch), Ports(), target)
    address = native.loaded(native.assembled(circuit.modules["group"], "a test"), ["step"])
    return circuit.map, ctypes.CFUNCTYPE(None, *[ctypes.c_size_t] * 5)(address("step"))


def _aligned(*shape):
    count = np.prod(shape) * UNITS
    room = np.zeros(count + 32, np.uint16)
    return room[-room.ctypes.data % 64 // 2 :][:count].reshape(*shape, UNITS)


class Bench:
    """A set of *pins* is an array of cells by units. `step` reads one, and sets its outputs."""

    def __init__(self, arch):
        self._map, self._step = _compiled(arch)
        self.state, due = _aligned(self._map.cells), _aligned(1)
        for cell, value in self._map.initial:
            self.state[cell] = value
        due[:] = 0xFFFF
        self._arrays = self.state, _aligned(self._map.scratch_bytes["group"]), due
        self._addresses = [each.ctypes.data for each in self._arrays]

    def pins(self, *shape):
        return _aligned(*shape, self._map.passing)

    def step(self, address):
        state, scratch, due = self._addresses
        self._step(state, address, scratch, due, state)

    def slot(self, name):
        return self._map.ports.get(name) or self._map.ports[f"port__{name}"]

    def cells(self, pins, name):
        slot = self.slot(name)
        return pins[..., slot.cell : slot.cell + cells_for(slot.width), :]

    def stream(self, **inputs):
        """The results and the flags of one instruction, for arrays of 64-bit inputs."""
        count = max(map(np.size, inputs.values()))
        pins = self.pins(-(-count // UNITS) + 1)
        self.cells(pins[:-1], "valid")[:] = 0xFFFF
        for name, values in inputs.items():
            numbers = np.resize(np.asarray(values, np.uint64), (len(pins) - 1, UNITS, 1))
            cells = self.cells(pins[:-1], name)[:, :4]
            cells[:] = numbers.view(np.uint16).swapaxes(1, 2)[:, : cells.shape[1]]

        # The units keep in step, so the first speaks for all.
        results, first = [], pins[..., 0]
        ready, *ports = (self.slot(name).cell for name in ("ready", "piped", "other"))
        row, start = 0, pins.ctypes.data
        for _ in range(100 * len(pins)):
            self.step(start + row * pins.strides[0])
            results += [
                pins[row, at : at + RESULT_CELLS].copy() for at in ports if first[row, at] & 1
            ]
            if len(results) == len(pins) - 1:
                break
            row += bool(first[row, ready])
        octets = np.array(results).swapaxes(1, 2).reshape(-1, RESULT_CELLS).view(np.uint8)[:count]
        value, flags = (RESULT[name].offset // 8 for name in ("value", "flags"))
        return octets[:, value : value + 8].copy().view(np.uint64)[:, 0], octets[:, flags]
