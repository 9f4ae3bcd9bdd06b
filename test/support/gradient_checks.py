"""Compares attnc's gradients with float64 autograd."""

import torch

import attnc
from attnc.reference import autograd as reference_autograd
from support.dropout_reference import keep_mask
from support.numerics import normal


def gradients(function, arguments, options, captured, incoming, dtype=None):
    """The gradient of each float tensor, by name. With `dtype`, Q, K and V take it, and the rest too if it is float64.

    `options["score_mod"]` makes the function from the tensors in `captured`.
    """
    leaves = {}

    def leaf(name, value):
        if not isinstance(value, torch.Tensor) or not value.is_floating_point():
            return value
        converts = dtype is not None and (name in "qkv" or dtype == torch.float64)
        leaves[name] = (value.to(dtype) if converts else value).detach().requires_grad_()
        return leaves[name]

    arguments = [*map(leaf, "qkv", arguments), *arguments[3:]]
    options = {name: leaf(name, value) for name, value in options.items()}
    if "score_mod" in options:
        options["score_mod"] = options["score_mod"](**{name: leaf(name, it) for name, it in captured.items()})
    results = function(*arguments, **options)
    results = (results if isinstance(results, tuple) else (results,))[: len(incoming)]
    incoming = [gradient.to(result.dtype) for gradient, result in zip(incoming, results, strict=True)]
    found = torch.autograd.grad(results, list(leaves.values()), incoming, allow_unused=True, materialize_grads=True)
    return {"out": results[0].detach(), **dict(zip(leaves, found, strict=True))}


def check_gradients(*arguments, entry="attention", captured=None, **options):
    """Returns attnc's gradients for a random dO and, with `return_lse`, a random gradient of the LSE."""
    q, v, captured = arguments[0], arguments[2], captured or {}
    rows = q.shape[:3] if entry == "attention" else (q.shape[1], q.shape[0])
    incoming = [torch.randn(*q.shape[:-1], v.shape[-1]).to(q), torch.randn(rows).to(q.device)]
    incoming = incoming[: 1 + options.get("return_lse", False)]
    got = gradients(getattr(attnc, entry), arguments, options, captured, incoming)

    ours_alone = "schedule", "batch_invariant", "return_lse", "seed"
    plain = {name: it for name, it in options.items() if name not in ours_alone}
    if options.get("dropout_p"):
        sizes = (*rows, v.shape[2]) if entry == "attention" else (len(arguments[3]) - 1, *rows, len(v))
        plain["kept"] = torch.from_numpy(keep_mask(int(options["seed"]), options["dropout_p"], *sizes)).to(q.device)
    reference = getattr(reference_autograd, entry)
    exact, unfused = (gradients(reference, arguments, plain, captured, incoming, it) for it in (torch.float64, q.dtype))
    for name, gradient in got.items():
        assert (gradient.shape, gradient.dtype) == (unfused[name].shape, unfused[name].dtype), name
        allowed = reference_autograd.allowed_error(exact[name], unfused[name], q.dtype)
        # Some gradients are sums whose terms cancel, as every dS does in a row of one key. The terms are about 1.
        allowed += max(torch.finfo(q.dtype).eps, 1e-5) * (1 if name in ("out", "v") else 4)
        torch.testing.assert_close(gradient.double(), exact[name], rtol=0, atol=allowed, msg=lambda it: f"{name}: {it}")  # noqa: B023
    return got


def assert_same_bits_beside_other_work(arguments, options):
    """Matmuls on another stream change the order in which a GPU runs the CTAs."""
    incoming, other = [torch.randn_like(arguments[0])], torch.cuda.Stream()
    matrix = normal("cuda", torch.bfloat16, 2048, 2048)
    first = gradients(attnc.attention, arguments, options, {}, incoming)
    torch.cuda.synchronize()
    for matmuls in range(0, 100, 10):
        with torch.cuda.stream(other):
            for _ in range(matmuls):
                matrix @ matrix
        torch.testing.assert_close(gradients(attnc.attention, arguments, options, {}, incoming), first, rtol=0, atol=0)
