"""Recognises a draw of random numbers, which a trace would make once for all scores."""

import os
import random
import re
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from attnc._frontend.tracing.errors import Untraceable

_TORCH_DRAWS = re.compile(
    r"rand.*|.*dropout.*|rrelu.*|(.*_)?(normal|uniform)_?|bernoulli_?|multinomial|binomial|poisson|gumbel_softmax"
    r"|(random|exponential|geometric|cauchy)_|_standard_gamma|_sample_dirichlet"
)


class Draw(Untraceable):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} draws random numbers, and one draw would serve every score; drop weights with dropout_p, "
            "or draw an array outside the function and index it"
        )


def refuse_generator(function: Any) -> None:
    """Of NumPy, JAX or Python."""
    owner = getattr(function, "__self__", None)
    is_method = isinstance(owner, random.Random) or type(owner).__module__.startswith("numpy.random")
    if is_method or function is os.urandom or str(getattr(function, "__module__", "")).startswith("jax._src.random"):
        raise Draw(function.__name__)


def refuse_torch_draw(name: str, kwargs: dict[str, Any]) -> None:
    if _TORCH_DRAWS.fullmatch(name) and kwargs.get("training", True) and kwargs.get("p") != 0:
        raise Draw(f"torch's {name}")


def refusing_torch_draws() -> AbstractContextManager[Any]:
    return _mode()() if "torch" in sys.modules else nullcontext()


@cache
def _mode() -> Any:
    import torch

    class RefuseDraws(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            refuse_torch_draw(function.__name__.partition(".")[0], kwargs or {})
            return function(*args, **(kwargs or {}))

    return RefuseDraws
