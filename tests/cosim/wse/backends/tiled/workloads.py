"""What test_equivalence.py runs. As a script, it pickles what its ranks find."""

import os
import pickle
import sys
from pathlib import Path

from waferlab.cosim import Device
from waferlab.cosim.run.mpi import world
from waferlab.cosim.wse.fuzzing import run_random
from waferlab.cosim.wse.machine import Wse
from waferlab.cosim.wse.options import DeviceOptions
from waferlab.firmware import load_arch
from waferlab.firmware.wse.random_programs import random_program
from waferlab.tools import jobs, kernel_file

ARCH = load_arch(os.environ.get("WAFERLAB_PRESET", "wse2"))
MESH = 4, 4
KERNELS = list(kernel_file.built_in(Wse.kernels))
SEEDS = list(range(int(os.environ.get("WAFERLAB_SEEDS", "2"))))
LOCKSTEP_SEEDS = SEEDS[::5]  # on ranks, where each has to run the whole model


def run_kernel(name, **options):
    with kernel_file.opened(kernel_file.find(name, Wse.kernels)) as kernel:
        job = jobs.make_job(kernel, MESH, ARCH, {}, {}, 0)
        with Device(kernel.build(job), **options) as device:
            outputs, events = kernel.run(job, device), device.events()
        for output, expected in kernel.expect(job).items():
            assert jobs.compare(output, outputs[output], expected).problem is None
    return {
        "cycles": device.cycles,
        "events": {event: counts.tolist() for event, counts in events.items()},
        "outputs": {output: array.tobytes() for output, array in outputs.items()},
    }


def run_seed(seed, **options):
    return run_random(random_program(ARCH, *MESH, seed), DeviceOptions(**options))


if __name__ == "__main__":
    found = {name: run_kernel(name) for name in KERNELS}
    for seed in SEEDS:
        found[seed, False] = run_seed(seed, sleep=("skip", "simulate", "check")[seed % 3])
    for seed in LOCKSTEP_SEEDS:
        found[seed, True] = run_seed(seed, lockstep=True)
    if world.first:
        Path(sys.argv[1]).write_bytes(pickle.dumps((world.size, found)))
