"""Serves `bench tune` inside a script: it watches the first step, and applies levers."""
