"""`waferlab bench`. The method is in docs/how-it-works/measurements.md."""

from waferlab.tools.wse.bench.command import bench

__all__ = ["bench"]
