"""`waferlab waves`: reading a dump as transactions."""

from waferlab.tools.waves.command import waves

__all__ = ["waves"]
