"""Prints the tables of docs/tensix/silicon.md."""

from statistics import mean

from tests.cosim.tensix.silicon import measure

with measure.open_chip() as device:
    cycles = measure.latencies(device)
    offset, errors = measure.offset(cycles), measure.errors(cycles)
    print(f"The offset is {offset} cycles.\n")
    for name, row in measure.ROWS.items():
        cells = (
            f"{ours + offset:,} / {theirs:,} ({errors[name, size]:+.1%})"
            for size, ours, theirs in zip(measure.SIZES, cycles[name], row.silicon, strict=False)
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    workers = measure.beside_their_banks()
    print(
        f"\n| one reader | {measure.bandwidth(device, workers[:1]):.1f} | {measure.ONE_CHANNEL} |"
    )
    print(f"| well placed | {measure.bandwidth(device, workers):.1f} | {measure.WELL_PLACED} |")
    for (way, noc), theirs in measure.AT_RANDOM.items():
        ours = measure.at_random(device, way, noc)
        spread = f"{mean(ours):.0f} ({min(ours):.0f} to {max(ours):.0f})"
        print(f"| random {way} on NoC {noc} | {spread} | {theirs} |", flush=True)
