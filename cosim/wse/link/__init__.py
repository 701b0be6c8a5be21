"""The host's end of the fabric: packets, I/O channels and the passing of time."""
