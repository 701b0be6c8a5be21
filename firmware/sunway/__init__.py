"""The Sunway machine: what its RTL, its model and its programs agree on."""
