"""What inits and modes change, and what is refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.cosim.tensix.compute_api import accuracy, rig
from tests.cosim.tensix.compute_api.accuracy import bits
from tests.cosim.tensix.compute_api.rig import BF16, BFP8, FP32, INT32
from waferlab.cosim.run.failures import Faulted
from waferlab.cosim.tensix.host.building import build_program
from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix.arch import SMALL, Arch

X = rig.rounded(np.random.default_rng(4).uniform(1, 3, (1, 32, 32)))


@pytest.fixture(scope="module")
def modes():
    calls = {
        "rows": "recip_tile(0, VectorMode::R);",
        "columns": "recip_tile(0, VectorMode::C);",
        "one face": "sigmoid_tile<VectorMode::None>(0);",
        "scaled": f"exp_tile_init<true, {bits(-2)}>(); exp_tile<true>(0);",
        "unscaled": "exp_tile_init<true>(); exp_tile<true>(0);",
        "integer power": "power_tile(0, 3);",
        "random": f"rand_tile_init(1); rand_tile(0, {bits(2)}, {bits(3)});",
        "next random": f"rand_tile(0, {bits(2)}, {bits(3)});",
        "same seed": f"rand_tile_init(1); rand_tile(0, {bits(2)}, {bits(3)});",
        "next seed": f"rand_tile_init(2); rand_tile(0, {bits(2)}, {bits(3)});",
        "dropout": f"dropout_kernel_init(7); dropout_tile(0, 1 << 29, {bits(2)});",
    }
    body = "".join(
        f"acquire_dst(); copy_tile(0, 0, 0); {call} pack_tile(0, 16); release_dst();\n"
        for call in calls.values()
    )
    tiles = rig.run(rig.kernel(body), {0: (BF16, X)}, {16: (FP32, len(calls))}, fp32_dst=True)[16]
    return dict(zip(calls, tiles, strict=True))


def test_a_vector_mode_leaves_the_other_faces_alone(modes):
    x, first = X[0], np.arange(32) < 16
    assert_allclose(modes["rows"], np.where(first[:, None], 1 / x, x), 2e-7)
    assert_allclose(modes["columns"], np.where(first, 1 / x, x), 2e-7)
    assert_allclose(
        modes["one face"], np.where(first & first[:, None], accuracy.sigmoid(x), x), 4e-7
    )


def test_the_approximate_exp_takes_its_scale_from_the_init(modes):
    assert_allclose(modes["scaled"], np.exp(-2 * X[0]), 2e-5)
    assert_allclose(modes["unscaled"], np.exp(X[0]), 2e-5)


def test_older_kernels_give_a_power_as_an_integer(modes):
    assert_allclose(modes["integer power"], X[0] ** 3, 3e-7)


def test_random_tiles_are_uniform_and_follow_their_seed(modes):
    assert_array_equal(modes["random"], modes["same seed"])
    tiles = np.reshape([modes[name] for name in ("random", "next random", "next seed")], (3, -1))
    counts, _ = np.histogram(tiles, 6, (2, 5))
    assert counts.sum() == tiles.size
    assert_allclose(counts, 512, 0.15)
    assert_allclose(np.corrcoef(tiles), np.eye(3), atol=0.1)


def test_dropout_clears_its_share_and_scales_the_rest(modes):
    kept = modes["dropout"] != 0
    assert kept.mean() == pytest.approx(0.75, abs=0.05)
    assert_array_equal(modes["dropout"][kept], 2 * X[0][kept])


def test_the_rtl_runs_the_longest_programs_as_the_model_does():
    names = ("tan_tile", "gelu_tile", "power_binary_tile")
    cases = [case for case in accuracy.CASES if case.call.startswith(names)]
    inputs, device = accuracy.operands(1)[:, :1], {"lockstep": True, "threads": 1}
    results = accuracy.results(cases, inputs, True, arch=SMALL, device=device)
    for case, result in zip(cases, results, strict=True):
        assert accuracy.errors(case, inputs, result, True).max() <= case.ulps


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("erfinv_tile(0);", "erfinv_tile is refused: waferlab does not have it"),
        ("silu_tile_pack(0);", "silu_tile_pack is refused: only the math core"),
        ("pack_relu_config(ReluConfig::max_threshold(6));", "ReLU has no threshold"),
        ("pack_untilize_dest<1, 1, false, true, 16>(16);", "only whole tiles"),
        ("exp_tile<true, false, InputClamping::None, 4>(0);", "only on whole faces"),
        ("reduce_tile<PoolType::MIN, REDUCE_ROW>(0, 0, 0, 0, 0);", "has no MIN"),
        ("typecast_tile<5, 30>(0);", "typecast_tile: waferlab does not have this format"),
        ("typecast_tile<5, 8>(0);", "set fp32_dest_acc_en"),
        ("MATH(llk_unpack_AB_init(0, 0));", "llk_unpack_AB_init is a low-level"),
        ("abs_tile(0, 1);", "wrong number of arguments"),
    ],
)
def test_what_we_lack_is_refused_at_the_users_line(statement, message):
    text = rig.kernel(statement)
    line = text.splitlines().index(statement) + 1
    with pytest.raises(InputError, match=rf"kernel\.cpp:{line}: error: .*{message}"):
        build_program(rig.program_of(text, {0: (BF16, 1), 16: (BF16, 1)}))


MISUSES = {
    "add_tiles(1, 1, 0, 0, 0);": "BAD_FORMAT",
    "tilize_block(2, 1, 0);": "BAD_FORMAT",
    "pack_reconfig_l1_acc(1); pack_tile(0, 1);": "BAD_FORMAT",
    "copy_tile(0, 1, 0);": "POINTER_OVERRUN",
    "matmul_block(0, 0, 0, 0, 0, 0, 2, 1, 1);": "POINTER_OVERRUN",
    "pack_block(0, 0, 2);": "POINTER_OVERRUN",
    "copy_tile(0, 0, 8);": "DST_RANGE",
    "copy_tile(0, 0, 32);": "DST_RANGE",
    "copy_tile(9, 0, 0);": "NO_SUCH_BUFFER",
    "reduce_tile<PoolType::MAX, REDUCE_ROW>(0, 3, 0, 0, 0);": "ASSERTION",
}


@pytest.mark.parametrize(("choice", "statement"), list(enumerate(MISUSES)))
def test_a_misuse_is_a_fault_at_the_users_line(choice, statement):
    # The choice is data, so that all the cases share one build.
    cases = "".join(f"if (choice == {n}) {{ {each} }}\n" for n, each in enumerate(MISUSES))
    text = rig.kernel(f"auto choice = read_tile_value(1, 0, 0); tile_regs_commit();\n{cases}")
    line = next(n for n, each in enumerate(text.splitlines(), 1) if statement in each)
    choices = np.full((1, 32, 32), choice)
    inputs = {0: (BF16, X), 1: (INT32, choices), 2: (BFP8, X), 3: (BF16, X / 8)}
    with pytest.raises(Faulted, match=rf"kernel\.cpp:{line}\b") as raised:
        rig.run(text, inputs, {})
    assert raised.value.cause.name == MISUSES[statement]


@pytest.mark.slow
def test_the_cores_issue_a_block_product_faster_than_the_engine_can_run_it():
    body = """
        using namespace waferlab::instruction;
        auto* const times = reinterpret_cast<volatile uint32_t*>(get_tile_address(16, 0));
        volatile uint32_t columns = 4, rows = 2;
        const auto time = [&](int blocks) {
            const uint32_t start = cycle();
            for (int k = 0; k < blocks; ++k) matmul_block(0, 0, 0, 0, 0, 0, columns, rows, 1);
            if (blocks > 1) drain();
            return cycle() - start;
        };
        times[COMPILE_FOR_TRISC] = time(1);
        drain();
        const uint32_t shorter = time(10), longer = time(20);
        MATH(times[3] = longer - shorter);
    """
    inputs, device = {0: (BF16, np.tile(X, (4, 1, 1)))}, {"lockstep": False, "threads": 1}
    times = rig.run(rig.kernel(body), inputs, {16: (INT32, 1)}, device, arch=Arch())[16][0, 0]
    assert 0 < times[:2].min() <= times[:2].max() <= 16 * 8
    assert round(times[3] / (8 * 10)) == 64
