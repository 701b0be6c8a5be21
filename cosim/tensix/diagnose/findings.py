"""What following one wait can lead to."""

from collections.abc import Sequence
from typing import NamedTuple

from waferlab.cosim.tensix.diagnose.scene import Actor


class Cause(NamedTuple):
    """A mistake. Alike workers give the same `evidence`, though their figures may differ."""

    summary: str
    evidence: Sequence[tuple[str, str]] = ()  # what happens at a line, and that line
    remedy: str = ""


class Lead(NamedTuple):
    """Any one of `others` could end a wait. With none, `cause` says why it is for ever.

    Beside others, a cause is only a suspicion, which counts if the waits form a circle.
    """

    others: Sequence[Actor] = ()
    cause: Cause | None = None
