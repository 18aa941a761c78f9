"""Counts and times every PyTorch operator, which slows the step down."""
