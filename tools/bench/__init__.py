"""`waferlab bench`. The method is in docs/measurements.md."""

from waferlab.tools.bench.command import bench

__all__ = ["bench"]
