"""What runs on a tile, and what builds it."""
