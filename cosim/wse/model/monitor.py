"""How a checker follows a tile of the model."""

from waferlab.cosim.wse.model.thread import Thread


class TileMonitor:
    """Give one to `Tile.attach`. `pc` is the instruction whose effects are being told."""

    pc = 0

    def before_beat(self, thread: Thread, elements: int) -> None:
        self.pc = thread.pc

    def stored(self, address: int, size: int) -> None:
        """The core has written."""

    def merged(self, task: int) -> None:
        """A task is activated that already was."""
