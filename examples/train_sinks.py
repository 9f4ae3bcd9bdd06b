"""Trains a tiny language model with grouped heads, learned sinks and a window, beside its twin in plain PyTorch.

Each token of the text repeats the one three places back, so only attention can predict it.
"""

import torch
from torch import nn

import attnc

VOCABULARY, LENGTH, WINDOW, HEADS, KV_HEADS, DIM = 16, 100, 8, 4, 2, 16
WIDTH = HEADS * DIM


def fused(q, k, v, sinks):
    return attnc.attention(q, k, v, causal=True, window=WINDOW, sinks=sinks)


def plain(q, k, v, sinks):
    k, v = (it.repeat_interleave(HEADS // KV_HEADS, dim=1) for it in (k, v))
    positions = torch.arange(LENGTH, device=q.device)
    behind = positions[:, None] - positions
    scores = (q @ k.mT * DIM**-0.5).masked_fill((behind < 0) | (behind >= WINDOW), -torch.inf)
    logits = torch.cat([scores, sinks[:, None, None].expand(*scores.shape[:3], 1)], dim=3)
    return logits.softmax(dim=3)[..., :-1] @ v


class Model(nn.Module):
    def __init__(self, attend):
        super().__init__()
        self.attend = attend
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Parameter(torch.randn(LENGTH, WIDTH))
        self.qkv, self.head = nn.Linear(WIDTH, (HEADS + 2 * KV_HEADS) * DIM), nn.Linear(WIDTH, VOCABULARY)
        self.sinks = nn.Parameter(torch.zeros(HEADS))

    def forward(self, text):
        heads = self.qkv(self.tokens(text) + self.positions).unflatten(2, (-1, DIM)).transpose(1, 2)
        attended = self.attend(*heads.split([HEADS, KV_HEADS, KV_HEADS], dim=1), self.sinks)
        return self.head(attended.transpose(1, 2).flatten(2))


def train(attend, device="cpu", steps=60):
    """The loss at each step, and the sinks that were learned."""
    torch.manual_seed(0)
    model, losses = Model(attend).to(device), []
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for _ in range(steps):
        text = torch.randint(VOCABULARY, (8, 3)).repeat(1, LENGTH)[:, : LENGTH + 1].to(device)
        loss = nn.functional.cross_entropy(model(text[:, :-1]).mT, text[:, 1:])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses), model.sinks.detach().cpu()


if __name__ == "__main__":
    (losses, sinks), (plain_losses, _) = train(fused), train(plain)
    torch.testing.assert_close(losses, plain_losses, rtol=1e-3, atol=0)
    for step in range(0, len(losses), 10):
        print(f"step {step:2}: loss {losses[step]:.4f}, in plain PyTorch {plain_losses[step]:.4f}")
    print("learned sinks:", *(f"{it:.3f}" for it in sinks))
