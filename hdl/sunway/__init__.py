"""The Sunway machine in Amaranth. docs/sunway describes it."""
