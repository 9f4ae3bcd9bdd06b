"""The bound on a long backward call's workspace, read off its launch plan."""

import pytest

import attnc
from support.backward_schedules import planned_workspace_bytes

TOKENS = 2**17


@pytest.mark.parametrize(
    ("target", "batch", "kv_heads", "group", "dim", "window"),
    [
        pytest.param("sm_90", 1, 8, 4, 128, 4096, id="shares of dK and dV"),
        pytest.param("sm_90", 1, 8, 1, 128, 1024, id="dS under a window"),
        pytest.param("sm_90", 32, 2, 1, 128, None, id="dS of many sequences"),
        pytest.param("sm_90", 1, 1, 64, 16, None, id="addends"),
        pytest.param("cpu", 1, 8, 4, 128, None, id="copies of dQ"),
    ],
)
def test_it_takes_no_more_than_the_inputs_or_256_mb(target, batch, kv_heads, group, dim, window):
    description = attnc.Attention(dim, "bf16", group_size=group, causal=True, window=window)
    input_bytes = TOKENS * kv_heads * (group + 2) * dim * 2
    workspace_bytes = planned_workspace_bytes(description, target, batch, kv_heads, TOKENS // batch)
    assert 0 < workspace_bytes <= max(input_bytes, 256e6)
