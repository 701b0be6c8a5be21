"""From LLVM IR to an image: the IR's text, the tile's own instructions, and the back end."""
