from pathlib import Path

import pytest

from waferlab.cosim.tensix.sdk.programs import as_program
from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix.formats import DataFormat
from waferlab.firmware.tensix.program import ComputeConfig, PageFormat, Role


@pytest.fixture
def cores(ttnn):
    return ttnn.CoreRangeSet([ttnn.CoreRange((0, 0), (1, 1))])


@pytest.fixture
def kernel_of(ttnn, device, cores):
    def convert(**fields):
        fields = {
            "kernel_source": "void kernel_main() {}",
            "source_type": ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
            "core_ranges": cores,
            "config": ttnn.ReaderConfigDescriptor(),
        } | fields
        program = ttnn.ProgramDescriptor([ttnn.KernelDescriptor(**fields)])
        return as_program(program, device.floorplan).kernels[0]

    return convert


def test_runtime_arguments_come_in_three_forms(ttnn, kernel_of):
    table = ttnn.RuntimeArgs()
    table[0][1] = [1]
    table[0][1].append(2)
    table.append(ttnn.CoreCoord(1, 0), [3, 4])
    table[2][2] = [5]
    pairs = [(ttnn.CoreCoord(0, 1), [1, 2]), ((1, 0), [3, 4])]
    for form in (table, pairs, [[[], [1, 2]], [[3, 4], []]]):
        assert kernel_of(runtime_args=form).runtime_args == {(0, 1): [1, 2], (1, 0): [3, 4]}


def test_configs_choose_the_core(ttnn, kernel_of):
    mover = ttnn.DataMovementConfigDescriptor(ttnn.DataMovementProcessor.RISCV_1, ttnn.NOC.NOC_1)
    assert (kernel_of(config=mover).role, kernel_of(config=mover).noc) == (Role.READER, 1)
    assert kernel_of(config=ttnn.WriterConfigDescriptor()).role is Role.WRITER
    compute = ttnn.ComputeConfigDescriptor(ttnn.MathFidelity.LoFi, fp32_dest_acc_en=True)
    modes = ttnn.UnpackToDestMode
    compute.unpack_to_dest_mode = [modes.Default, modes.UnpackToDestFp32]
    wanted = ComputeConfig(phases=1, fp32_dst=True, exact_buffers=frozenset({1}))
    assert kernel_of(config=compute).compute == wanted
    with pytest.raises(AttributeError):
        compute.fp32_dest_acc = True


def test_a_kernel_is_found_below_tt_metal_home(ttnn, kernel_of, tmp_path, monkeypatch):
    (tmp_path / "ttnn").mkdir()
    (tmp_path / "ttnn/a.cpp").touch()
    fields = {"kernel_source": "ttnn/a.cpp", "source_type": ttnn.KernelDescriptor.SourceType(0)}
    with pytest.raises(InputError, match=r"no kernel 'ttnn/a\.cpp'.*TT_METAL_HOME"):
        kernel_of(**fields)
    monkeypatch.setenv("TT_METAL_HOME", str(tmp_path))
    kernel = kernel_of(**fields, compiler_include_paths=["mine"])
    assert kernel.source.path == tmp_path / "ttnn/a.cpp"
    assert kernel.include_paths == [Path("mine"), tmp_path, tmp_path / "ttnn"]


def test_a_circular_buffer_may_lie_in_a_shard(ttnn, device, cores):
    config = ttnn.create_sharded_memory_config(
        (128, 64), ttnn.CoreGrid(x=2, y=2), ttnn.ShardStrategy.HEIGHT
    )
    tensor = ttnn.empty((128, 64), ttnn.bfloat8_b, ttnn.TILE_LAYOUT, device, config)
    descriptor = ttnn.cb_descriptor_from_sharded_tensor(ttnn.CBIndex.c_3, tensor, 1088)
    semaphores = [ttnn.SemaphoreDescriptor(id=5, core_ranges=cores, initial_value=7)]
    program = as_program(ttnn.ProgramDescriptor([], semaphores, [descriptor]), device.floorplan)
    (buffer,), (semaphore,) = program.buffers, program.semaphores
    assert (buffer.address, buffer.size) == (tensor.buffer_address() + 1088, 1088)
    assert buffer.formats == {3: PageFormat(DataFormat.Bfp8_b, 1088)}
    assert (semaphore.number, semaphore.initial, semaphore.workers) == (5, 7, buffer.workers)
    descriptor.total_size *= 2
    with pytest.raises(InputError, match="does not lie within its tensor's shard of 2,176"):
        as_program(ttnn.ProgramDescriptor(cbs=[descriptor]), device.floorplan)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"config": None}, "needs a config"),
        ({"core_ranges": (0, 0)}, "core_ranges must be a ttnn.CoreRangeSet, not tuple"),
        ({"compile_time_args": [1.5]}, "compile_time_args must be a whole number, not 1.5"),
        ({"runtime_args": [1, 2]}, "pairs of a core and a list"),
        ({"runtime_args": [[1, 2]]}, r"runtime_args\[0\]\[0\] must be a list"),
        ({"defines": ["FOO"]}, "pairs of a name and a value"),
    ],
)
def test_mistakes_are_named(kernel_of, fields, message):
    with pytest.raises(InputError, match=message):
        kernel_of(**fields)


def test_lists_are_checked(ttnn, device, cores, kernel_of):
    page = ttnn.CBFormatDescriptor(0, ttnn.bfloat16, 2048)
    for formats, message in (page, "must be a list"), ([page, page], "buffer_index 0 twice"):
        program = ttnn.ProgramDescriptor(cbs=[ttnn.CBDescriptor(2048, cores, formats)])
        with pytest.raises(InputError, match=message):
            as_program(program, device.floorplan)
    with pytest.raises(InputError, match=r"must be a ttnn\.UnpackToDestMode, not bool"):
        kernel_of(config=ttnn.ComputeConfigDescriptor(unpack_to_dest_mode=[True]))
    modes = [ttnn.UnpackToDestMode.UnpackToDestFp32] * 64
    kernel = kernel_of(config=ttnn.ComputeConfigDescriptor(unpack_to_dest_mode=modes))
    assert kernel.compute.exact_buffers == {*range(32)}


def test_a_global_semaphore_outlasts_a_launch(ttnn, cores):
    with pytest.raises(InputError, match="only one chip"):
        ttnn.open_mesh_device(ttnn.MeshShape(1, 2))
    config = ttnn.DispatchCoreConfig(ttnn.DispatchCoreType.ETH)
    device = ttnn.open_mesh_device(ttnn.MeshShape([1, 1]), dispatch_core_config=config)
    semaphore = ttnn.create_global_semaphore(device, cores, 5)
    kernel = ttnn.KernelDescriptor(
        "void kernel_main() { ++*get_common_arg_val<volatile uint32_t*>(0); }",
        ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
        cores,
        common_runtime_args=[ttnn.get_global_semaphore_address(semaphore)],
        config=ttnn.ReaderConfigDescriptor(),
    )
    for _ in range(2):
        ttnn.generic_op([semaphore.words], ttnn.ProgramDescriptor([kernel]))
    assert semaphore.words.to_list() == [[7]] * 4
    ttnn.reset_global_semaphore_value(semaphore, 1)
    assert semaphore.words.to_list() == [[1]] * 4
