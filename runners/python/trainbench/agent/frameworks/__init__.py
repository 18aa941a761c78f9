"""Adapts the session to each framework. `base` imports none, so it is safe at start-up."""
