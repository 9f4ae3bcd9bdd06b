"""A seeded fuzzer: mutated IR and command lines must compile, or get a diagnostic.

cd test && python -m support.fuzz 0 10000    # the cases from 0 to 9999; a range of one case also prints its input
"""
