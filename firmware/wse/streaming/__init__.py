"""The tensor graph's lowering to the WSE, by weight streaming."""
