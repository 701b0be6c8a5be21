"""Checks the RTL's trace against the model."""
