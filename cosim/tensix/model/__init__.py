"""The untimed model of a Tensix chip."""
