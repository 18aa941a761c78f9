"""Times the steps of a script, on the host or on a device."""
