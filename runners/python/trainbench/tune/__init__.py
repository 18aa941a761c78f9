"""What `bench tune` needs inside a script: a view of its first step, and a way to pull levers."""
