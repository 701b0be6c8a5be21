"""The tiled engine. docs/how-it-works/engine.md explains it."""
