"""What several kernels ask of the tile."""

from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.kernel import Job


def require(job: Job, what: str, *, has: int, needs: int) -> None:
    if has < needs:
        raise InputError(
            f"on a {job.width} x {job.height} mesh this kernel needs a tile with {needs} {what}, "
            f"and {job.arch.name} has {has}"
        )
