"""Finds where the time of a step goes. The caller decides which steps to profile."""
