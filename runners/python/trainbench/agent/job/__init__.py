"""Follows a script through its whole job: set-up, steps, evaluation, checkpoints and shutdown."""
