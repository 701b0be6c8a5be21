"""The RTL on the tiled engine, where workers, routers and DRAM groups are three kinds of tile."""
