"""Running a kernel, and checking it against its own formula."""

from waferlab.cosim import Device
from waferlab.tools import jobs


def name(value):
    return getattr(value, "name", None) or getattr(value, "__name__", "").rpartition(".")[2] or None


def solve(module, job, launches=1, **options):
    """The output, once it has been checked, with the cycles and the events."""
    kernel = module.KERNEL
    program = kernel.build(job)
    assert program.check() == []
    ((output, expected),) = kernel.expect(job).items()
    with Device(program, **options) as device:
        for _ in range(launches):
            found = kernel.run(job, device)[output]
            assert jobs.compare(output, found, expected).problem is None
        return found, device.cycles, device.events()
