"""Compiles a backward pass while its forward pass compiles, so that the first training step waits only once."""

import threading
from collections.abc import Sequence
from contextlib import suppress

from attnc._frontend import specialise
from attnc._frontend.binding import Binding, Values
from attnc._frontend.training import backward_variant_for
from attnc._frontend.transposed import as_compiled
from attnc._frontend.variant import Variant
from attnc._runtime import machine

LEAST_CORES = 3
"""With fewer, the forward pass would wait for work that may not be needed."""

_threads: dict[tuple[Variant, tuple[str, ...]], threading.Thread] = {}


def compile_backward(variant: Variant, values: Values, wrt: Sequence[str]) -> threading.Thread | None:
    """For a forward call of `variant`. Only the first such call starts a thread: most later ones need no new kernel."""
    key = variant, tuple(wrt)
    if key not in _threads and machine.core_count() >= LEAST_CORES:
        backward, fixed = backward_variant_for(values, wrt)
        binding = Binding(variant.signature, values | fixed, variant)
        job, device = specialise.job_of(as_compiled(backward, values), binding, values.get("schedule")), binding.device

        def compile_quietly() -> None:
            with suppress(Exception):  # The backward pass will raise it, if there is one.
                specialise.launcher_for(job, device)

        thread = threading.Thread(target=compile_quietly, name="attnc backward")
        thread.start()
        _threads[key] = thread
    return _threads.get(key)
