"""Supports jobs that have several processes, which may be on several machines."""
