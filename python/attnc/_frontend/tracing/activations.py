"""The activations of torch.nn.functional and jax.nn. At a kink, each has the gradient that torch gives it."""

from typing import Any

from attnc._frontend.tracing.functions import define, exp, has_gradient, log1p, maximum, real, where
from attnc._frontend.tracing.tracer import operand


def _relu(x: Any, inplace: bool = False) -> Any:
    return where(x <= 0, 0, x) if has_gradient(x := operand(x)) else maximum(x, 0)


def _sigmoid(x: Any) -> Any:
    return 1.0 / (exp(x * -1.0) + 1.0)


def _softplus(x: Any) -> Any:
    return maximum(x, 0.0) + log1p(exp(abs(x) * -1.0))


define("relu", _relu)
define("sigmoid", real(_sigmoid))
define("silu", real(lambda x, inplace=False: x * _sigmoid(x)))
define("softplus", real(_softplus))
define("log_sigmoid", real(lambda x: -_softplus(x * -1.0)))
