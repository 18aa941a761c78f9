"""Records losses and weights, so that `bench` can check that two launches train alike."""
