"""A worker's compute engine. docs/tensix/compute.md describes it."""
