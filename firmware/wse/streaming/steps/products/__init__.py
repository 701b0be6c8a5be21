"""What the steps that multiply matrices share: Stream, Gradient and Attend."""
