"""The golden model: what a mesh computes, with no notion of time. See docs/how-it-works/tile.md."""
