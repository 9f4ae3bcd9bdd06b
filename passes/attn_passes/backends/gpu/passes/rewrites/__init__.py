"""Optimisations of a kernel that has its layouts. Each may be left out, or run again."""
