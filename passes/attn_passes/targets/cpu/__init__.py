"""The home of scheduling for CPUs. The constants were tuned on a Zen 5, and those for AMX on a Xeon."""
