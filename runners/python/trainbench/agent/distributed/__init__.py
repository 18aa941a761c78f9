"""Jobs with several processes."""
