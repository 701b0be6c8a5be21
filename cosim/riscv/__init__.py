"""The model of the scalar core."""
