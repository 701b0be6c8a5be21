"""The Tensix machine in Amaranth. docs/tensix describes it."""
