"""Holds what every layer needs: the configuration, the channel, the device and the sources."""
