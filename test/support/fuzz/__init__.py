"""A seeded fuzzer: mutated IR and command lines must compile, or get a diagnostic.

cd test && python -m support.fuzz 0 10000           # the cases from 0 to 9999; a single one also prints its input
cd test && python -m support.fuzz.kernels 0 1000    # edits of a kernel's schedule, which must be refused or be right
"""
