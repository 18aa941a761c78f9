"""What every layer needs of its process: the channel to `bench`, the device and the sources."""
