"""The scalar core."""
