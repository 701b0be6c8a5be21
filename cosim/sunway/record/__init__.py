"""Waves, timelines and reports of a Sunway chip. See docs/sunway/reports.md."""
