"""The activations of torch.nn.functional and jax.nn. At a kink, each has the gradient that its library gives it."""

import math
from typing import Any

from attnc._frontend.tracing.errors import Untraceable
from attnc._frontend.tracing.functions import (
    define,
    erf,
    exp,
    expm1,
    has_gradient,
    has_jax_gradient,
    log1p,
    magnitude,
    maximum,
    real,
    tanh,
    where,
)
from attnc._frontend.tracing.randomness import refuse_torch_draw
from attnc._frontend.tracing.tracer import operand

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805


def _relu(x: Any, inplace: bool = False) -> Any:
    return where(x <= 0, 0, x) if has_gradient(x := operand(x)) else maximum(x, 0)


def _hardtanh(x: Any, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Any:
    return where(x <= min_val, min_val, where(x >= max_val, max_val, x))


def _leaky_relu(x: Any, negative_slope: float = 0.01, inplace: bool = False) -> Any:
    return where(x >= 0 if has_jax_gradient(x) else x > 0, x, x * negative_slope)


def _elu(x: Any, alpha: float = 1.0, inplace: bool = False) -> Any:
    return where(x > 0, x, expm1(x) * alpha)


def _sigmoid(x: Any) -> Any:
    return 1.0 / (exp(x * -1.0) + 1.0)


def _hardsigmoid(x: Any, inplace: bool = False) -> Any:
    return (_hardtanh(x, -3.0, 3.0) + 3.0) / 6.0


def _logaddexp(a: Any, b: Any) -> Any:
    gap = where(a == b, 0.0, magnitude(a - b))  # Of two equal infinities too.
    return maximum(a, b) + log1p(exp(gap * -1.0))


def _softplus(x: Any, beta: float = 1.0, threshold: float = 20.0) -> Any:
    """From the default threshold on, the smooth formula is x itself in f32."""
    scaled = x if beta == 1 else x * beta
    size: Any = magnitude(scaled)
    smooth = maximum(scaled, 0.0) + log1p(exp(size * -1.0))
    smooth = smooth if beta == 1 else smooth / beta
    return smooth if threshold >= 20 else where(scaled > threshold, x, smooth)


def _gelu(x: Any, approximate: str = "none") -> Any:
    if approximate not in ("none", "tanh"):
        raise Untraceable(f"approximate must be 'none' or 'tanh', got {approximate!r}")
    if approximate == "none":
        return x * 0.5 * (erf(x * math.sqrt(0.5)) + 1.0)
    return x * 0.5 * (tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) + 1.0)


def _dropout(x: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    refuse_torch_draw("dropout", {"p": p, "training": training})
    return x


define("relu", _relu)
define("relu6", lambda x, inplace=False: _hardtanh(x, 0, 6))
define("hardtanh", real(_hardtanh))
define("hard_tanh", real(lambda x: where(x < -1, -1.0, where(x > 1, 1.0, x))))
define("leaky_relu", real(_leaky_relu))
define("elu", real(_elu))
define("celu", real(lambda x, alpha=1.0, inplace=False: where(x > 0, x, expm1(x / alpha) * alpha)))
define("selu", real(lambda x, inplace=False: _elu(x, _SELU_ALPHA) * _SELU_SCALE))
define("gelu", real(_gelu))
define("jax.gelu", real(lambda x, approximate=True: _gelu(x, "tanh" if approximate else "none")))
define("sigmoid expit special_expit lax.logistic", real(_sigmoid))
define("hardsigmoid hard_sigmoid", real(_hardsigmoid))
define("silu", real(lambda x, inplace=False: x * _sigmoid(x)))
define("hardswish hard_silu", real(lambda x, inplace=False: x * _hardsigmoid(x)))
define("mish", real(lambda x, inplace=False: x * tanh(_softplus(x))))
define("softplus", real(_softplus))
define("log_sigmoid", real(lambda x: -_softplus(x * -1.0)))
define("softsign soft_sign", real(lambda x: x / (abs(x) + 1.0)))
define("tanhshrink", real(lambda x: x - tanh(x)))
define("softshrink", real(lambda x, lambd=0.5: where(abs(x) <= lambd, 0.0, where(x > 0, x - lambd, x + lambd))))
define("hardshrink", real(lambda x, lambd=0.5: where(abs(x) <= lambd, 0.0, x)))
define("threshold _threshold", lambda x, threshold, value, inplace=False: where(x <= threshold, value, x))
define("logaddexp", _logaddexp)
define("dropout", _dropout)
