from types import SimpleNamespace

import numpy as np
import pytest

from waferlab.cosim import Device
from waferlab.cosim.run import limits
from waferlab.cosim.wse.backends import footprint
from waferlab.firmware import InputError, Program, Rect, assemble

SIZES = SimpleNamespace(bytes_for=lambda _, tiles: 5000 * tiles, page_bytes=lambda *_: 512)
FILL = """
main:   li t0, data; li t1, 2000; dsr.mem vd0, t0, t1; t.mov32 vd0, t1
        sw t1, -4(sp); host.done; task.end
        .zero 2048
        .bss
data:   .zero 8000
"""


def test_a_rank_counts_its_own_rows_and_the_pages_that_they_can_write():
    program = Program(10, 6)
    program.place(assemble(FILL), Rect(0, 0, 10, 2))
    host = 60 * footprint.HOST_BYTES_PER_PE
    # Four pages of code are shared. The data spans sixteen, and the stack has one.
    assert footprint.tiled_bytes(program, range(3), SIZES, False) == host + 150_000 + 20 * 17 * 512
    assert footprint.tiled_bytes(program, range(3, 6), SIZES, False) == host + 150_000
    assert footprint.tiled_bytes(program, range(3, 6), SIZES, True) > 60 * 49152


def test_the_pages_are_those_that_the_engine_comes_to_own():
    program = Program(3, 2)
    program.place(assemble(FILL))
    with Device(program) as device:
        grid = device._host.backend.band.grid
        # Loading times a copy, which takes a page on each of two PEs, however large the mesh.
        at_first = grid.owned_bytes()
        assert at_first == 2 * grid.engine.page_bytes(0, 0)
        device.launch("main")
        assert np.all(device.read("data", np.int32) == 2000)
        owned = grid.owned_bytes() - at_first
    pages = SimpleNamespace(bytes_for=lambda *_: 0, page_bytes=grid.engine.page_bytes)
    host = 6 * footprint.HOST_BYTES_PER_PE
    assert footprint.tiled_bytes(program, range(2), pages, False) == host + owned


@pytest.mark.parametrize("backend", ["tiled", "cocotb", "model"])
def test_a_mesh_that_cannot_fit_is_refused(backend, monkeypatch):
    monkeypatch.setattr(limits, "available_bytes", lambda: 10**8)
    message = r"757 x 996 mesh .* needs about \d+\.\d\d GB of memory, and 0.10 GB is available"
    with pytest.raises(InputError, match=message), Device(Program(757, 996), backend=backend):
        pass


@pytest.mark.parametrize(
    ("line", "folder", "name", "unlimited"),
    [
        ("0::/job/step", "", "memory.max", "max"),
        ("4:memory:/job/step", "memory", "memory.limit_in_bytes", "9223372036854771712"),
    ],
)
def test_a_control_groups_limit_counts(tmp_path, monkeypatch, line, folder, name, unlimited):
    job = tmp_path / folder / "job"
    (job / "step").mkdir(parents=True)
    (job / "step" / name).write_text(f"{unlimited}\n")
    (tmp_path / "own").write_text(f"3:cpu,cpuacct:/\n{line}\n")
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path)
    assert limits.available_bytes() > 0
    (job / name).write_text("4096\n")
    assert limits.available_bytes() == 0
