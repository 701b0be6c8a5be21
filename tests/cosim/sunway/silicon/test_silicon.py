import pytest

from tests.cosim.sunway.silicon import figures
from tests.cosim.sunway.silicon.measure import cycles, dealt, each, rate
from tests.docs.pages import ROOT
from waferlab.firmware.sunway.cores import Mode

pytestmark = pytest.mark.slow


def test_rates_are_near_silicons():
    probes = [probe for probe, _, _ in figures.RATES.values()]
    assert [*map(cycles, probes)] == [81770, 94695, 40941, 401410, 563233, 13113, 25403, 22075]
    for probe, silicon, label in figures.RATES.values():
        assert rate(probe) == pytest.approx(silicon, rel=0.01 if label == "fitted" else 0.1)


def test_latencies_are_the_presets():
    probes = [probe for probe, _, _ in figures.TIMES.values()]
    assert [*map(cycles, probes)] == [28720, 122927, 16430, 45591, 9585, 6046, 10792, 43048, 344104]
    for probe, silicon, label in figures.TIMES.values():
        assert each(probe) == pytest.approx(silicon, rel=0.01 if label == "fitted" else 0.15)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (figures.contiguous, [85108, 85108, 91398, 112690, 159111, 250027, 434244, 386739]),
        (figures.strided, [169275, 177786, 212937, 259855, 351282, 401947, 339616, 292825]),
    ],
)
def test_triad_follows_the_nearer_series_at_every_size(make, expected):
    assert [cycles(make(size)) for size in figures.CURVE] == expected
    assert max(abs(figures.from_nearer_series(make, size)) for size in figures.CURVE) < 0.15


def test_row_mode_beats_strided_transfers_of_small_blocks():
    blocks = figures.DEALT_BLOCKS
    row, strided = (
        [cycles(dealt(mode, block)) for block in blocks] for mode in (Mode.ROW, Mode.PE)
    )
    assert row == [2423, 3695, 13718, 27085, 27085, 27085, 27085]
    assert strided == [54497, 54497, 54634, 47530, 37290, 32170, 28330]
    assert all(r < s for block, r, s in zip(blocks, row, strided, strict=True) if block < 2048)


def test_the_manual_gives_these_figures():
    page = (ROOT / "docs/sunway/silicon.md").read_text(encoding="utf-8")
    assert [row for row in figures.rows() if row not in page] == []
