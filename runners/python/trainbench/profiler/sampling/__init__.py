"""Samples the stack of steps that run at their usual speed."""
