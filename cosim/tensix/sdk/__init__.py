"""The `ttnn` module that host scripts import under `tt_python`. See docs/tensix/ttnn.md."""
