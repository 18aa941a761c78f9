"""Changes that `bench tune` can try on a script without editing it. Each file here is one.

    def suggest(script: ScriptObjects) -> Suggestion | str
    def apply(script: ScriptObjects) -> None

`suggest` runs after the first step of the unchanged script. It returns the edit that has the same
effect as `apply`, or the reason that the lever does not fit. `apply` runs in a later launch, as
soon as torch is imported.
"""
