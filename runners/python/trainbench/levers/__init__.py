"""Changes that `bench tune` can try on a script without editing it. Each file here is one.

    def offer(scene: Scene) -> Offer | str   # after the first step of the script as it is
    def pull(scene: Scene) -> None           # in a later launch, as soon as torch is imported

`offer` gives the edit that has the same effect as `pull`, or else says why the lever does not fit.
"""
