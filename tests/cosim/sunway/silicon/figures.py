"""What was measured on silicon, each beside the probe that measures the same here."""

from tests.cosim.sunway.silicon.measure import Kind, Probe, broadcast, dealt, each, rate, stream
from waferlab.firmware.sunway.cores import Mode

# GB/s
RATES = {
    "Reading by DMA": (stream(1, 0, rounds=1), 27.9, "fitted"),
    "Writing by DMA": (stream(0, 1, rounds=1), 24.1, "fitted"),
    "Broadcast, counting each byte once": (broadcast(), 6.97, "fitted"),
    "Copy by DMA": (stream(1, 1), 23.4, "predicted"),
    "Triad by DMA": (stream(2, 1), 22.6, "predicted"),
    "Copy in one LDM": (Probe(Kind.LDM_COPY, 8), 43.7, "predicted"),
    "Triad in one LDM, a plain loop": (Probe(Kind.LDM_TRIAD, 8), 30.9, "predicted"),
    "Triad in one LDM, tuned": (Probe(Kind.LDM_TUNED_TRIAD, 8), 40, "predicted"),
}
# Cycles
TIMES = {
    "A multiply-add": (Probe(Kind.FMA, 512), 7, "input"),
    "A divide": (Probe(Kind.DIVIDE, 512), 30, "input"),
    "A load from the LDM": (Probe(Kind.LOAD, 512), 4, "input"),
    "A message, one way of a ping-pong": (Probe(Kind.PING_PONG, 512, 2), 10, "input"),
    "A message of a stream": (Probe(Kind.PUTS, 512, 2), 2.33, "fitted"),
    "A direct load, by 1 CPE": (Probe(Kind.DIRECT, 64, 1), 84, "a guess"),
    **{
        f"A direct load, by {n} CPEs": (Probe(Kind.DIRECT, 64, n), 84 * n, "fitted")
        for n in (2, 8, 64)
    },
}
# Triad's GB/s in swCandle's PE_CONT and PE_STEP, by the bytes of a transfer or of a block.
CURVE = {
    8: (0.56, 0.40),
    32: (1.66, 1.76),
    128: (4.01, 5.91),
    256: (8.28, 10.13),
    512: (11.71, 14.02),
    1024: (14.76, 17.58),
    2048: (17.96, 19.64),
    8192: (21.30, 21.38),
}
DEALT_BLOCKS = (8, 32, 128, 512, 1024, 2048, 8192)


def contiguous(size):
    return stream(2, 1, size, rounds=min(16, 32768 // size))


def strided(block):
    """PE_STEP leaves a gap of one double. Its transfers are cut to 32 blocks at most here."""
    return stream(2, 1, min(32 * block, 24576), rounds=1, block=block, gap=8)


def from_nearer_series(make, size):
    return min((rate(make(size)) / silicon - 1 for silicon in CURVE[size]), key=abs)


def _row(*cells):
    return f"| {' | '.join(cells)} |"


def _percent(fraction):
    return f"{fraction:+z.1%}"


def rows():
    """Those of the manual's tables."""
    for figures, measure in ((RATES, rate), (TIMES, each)):
        for name, (probe, silicon, label) in figures.items():
            ours = measure(probe)
            yield _row(name, f"{ours:,.2f}", f"{silicon:,}", _percent(ours / silicon - 1), label)
    for size, series in CURVE.items():
        ours = (
            f"{rate(make(size)):.2f} ({_percent(from_nearer_series(make, size))})"
            for make in (contiguous, strided)
        )
        yield _row(f"{size:,}", *(f"{silicon:.2f}" for silicon in series), *ours)
    for name, mode in (("row mode", Mode.ROW), ("point to point", Mode.PE)):
        yield _row(name, *(f"{rate(dealt(mode, block)):.1f}" for block in DEALT_BLOCKS))
