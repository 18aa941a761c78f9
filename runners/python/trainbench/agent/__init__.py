"""Measures an unmodified training script from inside its own process."""
