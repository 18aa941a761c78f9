"""Runs the profiler over a script's steps, and decides when it has seen enough of them."""
