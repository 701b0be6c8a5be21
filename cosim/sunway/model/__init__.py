"""The untimed model of the Sunway machine. docs/sunway/lockstep.md describes it."""
