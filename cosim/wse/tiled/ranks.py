"""The processes that share a mesh. Each runs the same host program, and holds a band of rows."""

from typing import TypeVar

from waferlab.cosim.wse.tiled.library import Grid, Progress

Part = TypeVar("Part")


class Ranks:
    """One process on its own."""

    rank, size = 0, 1

    def rows(self, height: int) -> range:
        return range(height * self.rank // self.size, height * (self.rank + 1) // self.size)

    def exchange_borders(self, grid: Grid) -> None:
        """Show each band the rows next to it, before a cycle."""

    def total(self, progress: Progress) -> Progress:
        """The sum over the ranks, except that `cycles` is the greatest."""
        return progress

    def gather(self, part: Part) -> list[Part]:
        """Every rank's part, in order, for every rank."""
        return [part]
