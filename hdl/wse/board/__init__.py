"""A mesh behind a serial line."""
