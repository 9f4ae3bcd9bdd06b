"""How compile time and memory grow with the input: `python -m support.scaling`, in `test`."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from attnc._runtime.compiler.job import Job, Source
from attnc._runtime.compiler.products import produce
from support.api_helpers import mlir


def attentions(count):
    return "".join(mlir(f"layer{number}", scale=number + 0.5) for number in range(count))


def score_ops(count):
    steps = [f"%s{n + 1} = arith.{('addf', 'mulf')[n % 2]} %s{n}, %score : f32\n" for n in range(count)]
    return mlir().replace("attn.yield %score", f"%s0 = math.tanh %score : f32\n{''.join(steps)}attn.yield %s{count}")


def other_ops(count):
    steps = [f"%t{n + 1} = arith.addf %t{n}, %q : tensor<2x5x8xf32>\n" for n in range(count)]
    return mlir().replace("%out =", "%t0 =").replace("return %out", f"{''.join(steps)}return %t{count}")


def measured(source):
    """CPU seconds, and MiB more at the peak, from the text to the IR that IREE compiles."""
    start, memory = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    produce(Job(Source(source.encode(), "scaling"), "cpu", product="lowered"), lambda *_: None)
    return time.process_time() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory) / 1024


if __name__ == "__main__":
    for make, usual in ((attentions, 12), (score_ops, 30), (other_ops, 2000)):
        for count in (usual, 10 * usual):
            with ProcessPoolExecutor(1, get_context("fork")) as pool:
                seconds, mib = pool.submit(measured, make(count)).result()
            print(f"{count:6} {make.__name__}: {seconds:.1f} s, {mib:.0f} MiB", flush=True)
