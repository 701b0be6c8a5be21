"""The commands that only the WSE has."""
