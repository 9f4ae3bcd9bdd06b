import sys
from collections import Counter

from support.fuzz.cases import case_of, outcomes

seeds, counts = range(*map(int, sys.argv[1:])), Counter()
if len(seeds) == 1:
    source, work = case_of(seeds[0])
    print(source, "//", work if isinstance(work, list) else work._replace(program=None))
for seed, kind, detail in outcomes(seeds):
    counts[kind] += 1
    if kind == "fault":
        print(f"case {seed}: {detail}", flush=True)
print(dict(counts))
sys.exit(counts["fault"] > 0)
