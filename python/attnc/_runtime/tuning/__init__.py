"""The autotuner. `search` finds the best of the `candidates`, and `store` keeps it for later calls."""
