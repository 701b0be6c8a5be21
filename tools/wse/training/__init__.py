"""Predicting a training step on whole wafers: `waferlab extrapolate MODEL --train`."""
