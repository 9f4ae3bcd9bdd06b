"""From IR to a running kernel: the compiler's process, the cache, the launchers and the autotuner."""
