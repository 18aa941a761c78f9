"""Withholds a launch's uploads, and answers them as if they had succeeded."""
