"""The home of scheduling for GPUs whose matrix instructions read registers: mma.sync, MFMA and WMMA."""
