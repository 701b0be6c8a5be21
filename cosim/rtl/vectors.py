"""Streaming arrays of inputs through a component under Verilator, millions of cycles a second."""

import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waferlab.cosim.rtl import verilator
from waferlab.cosim.rtl.cache import cached
from waferlab.cosim.rtl.commands import announced, run_tool
from waferlab.cosim.rtl.simulators import find_simulator
from waferlab.cosim.rtl.verilog import export_verilog
from waferlab.firmware.errors import RunError
from waferlab.hdl.lib.block import flat_ports
from waferlab.hdl.lib.component import Component

_DRIVER = Path(__file__).with_name("vectors.cpp")
_WIDEST_PORT = 64


@dataclass(frozen=True)
class Response:
    """For each row: the outputs just before its last clock edge, and how many cycles it took."""

    outputs: dict[str, NDArray[np.uint64]]
    cycles: NDArray[np.uint64]


class VectorBench:
    """A component, built (or found in the cache) once for any number of runs.

    Ports are named as in `Design`, hold unsigned numbers, and are at most 64 bits wide.
    """

    def __init__(self, component: Component) -> None:
        self._design = export_verilog(component)
        members = flat_ports(component)
        self._inputs: dict[str, int] = {}
        self._outputs: list[str] = []
        for name, port in self._design.ports.items():
            if port.width > _WIDEST_PORT:
                raise ValueError(f"{name} has {port.width} bits, more than {_WIDEST_PORT}")
            if port.direction == "output":
                self._outputs.append(name)
            elif name != "clk":
                self._inputs[name] = port.width
        self._inputs |= {name: 0 for name, (_, value) in members.items() if len(value) == 0}
        self._program = self._build()

    def run(
        self, inputs: Mapping[str, ArrayLike], *, until: str | None = None, limit: int = 1000
    ) -> Response:
        """Start from power-up and apply a row of `inputs` each cycle.

        The arrays are broadcast together, and an input that is left out is 0. With `until`, each
        row is held until that output is high, for at most `limit` cycles.
        """
        columns = {name: np.atleast_1d(values) for name, values in inputs.items()}
        (rows,) = np.broadcast_shapes(*(column.shape for column in columns.values()))
        table = np.zeros((rows, len(self._inputs)), np.uint64)
        for name, column in columns.items():
            if name not in self._inputs:
                raise ValueError(f"{name} is not one of the inputs: {', '.join(self._inputs)}")
            if rows and (column.min() < 0 or int(column.max()) >> self._inputs[name]):
                raise ValueError(f"a value for {name} does not fit {self._inputs[name]} bits")
            table[:, list(self._inputs).index(name)] = column
        if until is not None and until not in self._outputs:
            raise ValueError(f"{until} is not one of the outputs: {', '.join(self._outputs)}")

        with tempfile.TemporaryDirectory(prefix="waferlab-") as name:
            folder = Path(name)
            table.tofile(folder / "inputs.bin")
            awaited = -1 if until is None else self._outputs.index(until)
            log = run_tool([self._program, str(awaited), str(limit)], folder=folder)
            if broken := self._design.failed_asserts(log):
                raise RunError(broken)
            answer = np.fromfile(folder / "outputs.bin", np.uint64)
        *outputs, cycles = answer.reshape(-1, len(self._outputs) + 1).T
        if not cycles.all():
            raise RunError(f"{until} stayed low for {limit} cycles in row {len(cycles) - 1}")
        return Response(dict(zip(self._outputs, outputs, strict=True)), cycles)

    def _header(self) -> str:
        def member(port: str) -> str:
            return "top." + port.replace("__", "___05F")  # as Verilator spells it

        drive = "".join(
            f"{member(name)} = in[{column}]; "
            for column, (name, width) in enumerate(self._inputs.items())
            if width
        )
        sample = "".join(f"out[{at}] = {member(name)}; " for at, name in enumerate(self._outputs))
        tick = "top.clk = 1; top.eval(); top.clk = 0;" if "clk" in self._design.ports else ""
        return (
            f"enum {{ INPUT_COUNT = {len(self._inputs)}, OUTPUT_COUNT = {len(self._outputs)} }};\n"
            f"static void drive(Vtop& top, const uint64_t* in) {{ {drive}}}\n"
            f"static void sample(Vtop& top, uint64_t* out) {{ {sample}}}\n"
            f"static void tick(Vtop& top) {{ {tick} }}\n"
        )

    def _build(self) -> Path:
        simulator = find_simulator("verilator")
        modules, header = self._design.modules(), self._header()

        def build(folder: Path) -> None:
            with announced("compiling a vector bench"), verilator.workshop() as work:
                (work / "ports.h").write_text(header)
                shutil.copy(_DRIVER, work)
                sources = [_DRIVER.name, *(module.write(work) for module in modules)]
                arguments = [*verilator.FLAGS, "--exe", *sources]
                verilator.verilate(simulator, work, "Vtop", self._design, arguments)
                verilator.run_make(simulator, work, "Vtop", "simulation")
                shutil.move(work / "simulation", folder)

        recipe = [_DRIVER.read_text(), verilator.RULES.read_text(), *verilator.FLAGS]
        key = [simulator.identity, *recipe, header, *(module.verilog for module in modules)]
        return cached("vectors", key, build) / "simulation"
