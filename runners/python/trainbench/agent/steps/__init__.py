"""Notices the moments at which a step of a script may end."""
