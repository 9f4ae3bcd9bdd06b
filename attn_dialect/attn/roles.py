"""What each iteration dimension of an attention does, read from the indexing maps."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from attn_dialect.base import require

Dims = tuple[int, ...]


@dataclass(frozen=True)
class Roles:
    """Disjoint dimensions for O[batch, m, n] = Σ_k2 softmax(Σ_k1 Q[batch, m, k1] K[batch, k2, k1]) V[batch, k2, n]."""

    batch: Dims
    m: Dims
    k1: Dims
    k2: Dims
    n: Dims

    @staticmethod
    def infer(rank: int, q: Dims, k: Dims, v: Dims, out: Dims, sequence: Collection[int] = ()) -> "Roles":
        """`sequence` holds the dimension that counts packed sequences, which the output does not have."""
        roles: dict[str, list[int]] = {"batch": [], "m": [], "k1": [], "k2": [], "n": []}
        for dim in range(rank):
            holders = "".join(name for name, dims in zip("QKVO", (q, k, v, out), strict=True) if dim in dims)
            role = "batch" if dim in sequence else _ROLE_BY_HOLDERS.get(holders)
            require(role, f"dimension d{dim} has no role: it indexes {_listed(holders)}")
            roles[str(role)].append(dim)
        return Roles(**{role: tuple(dims) for role, dims in roles.items()})

    def of_scores(self) -> Dims:
        return (*self.batch, *self.m, *self.k2)

    def of_rows(self) -> Dims:
        return (*self.batch, *self.m)


# A batch dimension stays one when any of Q, K and V is broadcast along it, unless that leaves Q or V on its own.
_ROLE_BY_HOLDERS = {
    **dict.fromkeys(["QKVO", "QKO", "QVO", "KVO", "KO", "O"], "batch"),
    "QO": "m",
    "QK": "k1",
    "KV": "k2",
    "VO": "n",
}


def _listed(holders: Sequence[str]) -> str:
    return f"only {', '.join(holders)}" if holders else "none of Q, K, V and the output"
