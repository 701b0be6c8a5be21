"""The tensor graph, which stands between a framework and a machine."""
