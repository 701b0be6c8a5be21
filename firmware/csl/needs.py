"""Refusing what a program asks of a tile that leaves the feature out."""

from waferlab.firmware.wse.arch import Arch, MissingFeature
from waferlab.firmware.wse.features import Need, Needs


class Refusal(MissingFeature):
    """It keeps the needs, so that a library's refusal can be put in the words of its user."""

    def __init__(self, arch: Arch, subject: str, needs: Needs) -> None:
        self.arch, self.needs = arch, needs
        super().__init__(self.of(subject))

    def of(self, subject: str) -> str:
        return str(self.arch.refusal(subject, *self.needs))


def require(arch: Arch, subject: str, *needs: Need) -> None:
    if arch.lacks(*needs):
        raise Refusal(arch, subject, needs)
