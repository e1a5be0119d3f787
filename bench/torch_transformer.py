"""How fast PyTorch trains the transformer that `--model transformer` builds. Only its training loop is timed.

python bench/torch_transformer.py LAYERS HIDDEN HEADS BATCH WINDOW [--bf16] [--compile]
"""

import argparse
import json
import time

import torch
from torch import Tensor, nn
from torch.nn import functional as F

VOCABULARY, SECONDS, WARM_UP_STEPS = 69, 6, 3


class Block(nn.Module):
    def __init__(self, hidden: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norms = nn.ModuleList(nn.RMSNorm(size) for size in (hidden, hidden, hidden // heads, hidden // heads))
        self.qkv, self.output = nn.Linear(hidden, 3 * hidden, bias=False), nn.Linear(hidden, hidden, bias=False)
        self.up, self.down = nn.Linear(hidden, 4 * hidden, bias=False), nn.Linear(4 * hidden, hidden, bias=False)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        def rotated(heads: Tensor) -> Tensor:
            a, b = heads.chunk(2, -1)
            return torch.cat([a * cos - b * sin, b * cos + a * sin], -1).to(v.dtype)

        q, k, v = self.qkv(self.norms[0](x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        q, k = rotated(self.norms[2](q.float())), rotated(self.norms[3](k.float()))
        x = x + self.output(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + torch.as_tensor(self.down(F.gelu(self.up(self.norms[1](x)), approximate="tanh")))


class Transformer(nn.Module):
    def __init__(self, layers: int, hidden: int, heads: int, window: int) -> None:
        super().__init__()
        self.embedding, self.norm = nn.Embedding(VOCABULARY, hidden), nn.RMSNorm(hidden)
        self.blocks = nn.ModuleList(Block(hidden, heads) for _ in range(layers))
        self.head = nn.Linear(hidden, VOCABULARY, bias=False)
        half = hidden // heads // 2
        angles = torch.outer(torch.arange(window), 1000 ** -(torch.arange(half) / half))
        self.cos, self.sin = angles.cos(), angles.sin()

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embedding(tokens[:, :-1])
        for block in self.blocks:
            x = block(x, self.cos, self.sin)
        return F.cross_entropy(self.head(self.norm(x)).flatten(0, 1).float(), tokens[:, 1:].flatten())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("layers", "hidden", "heads", "batch", "window"):
        parser.add_argument(name, type=int)
    for name in ("--bf16", "--compile"):
        parser.add_argument(name, action="store_true")
    args = parser.parse_args()
    model = Transformer(args.layers, args.hidden, args.heads, args.window)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3, fused=True)
    loss_of = torch.compile(model) if args.compile else model

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=args.bf16):
            loss = loss_of(torch.randint(VOCABULARY, (args.batch, args.window + 1)))
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    for _ in range(WARM_UP_STEPS):
        step()
    steps, start = 0, time.perf_counter()
    while (seconds := time.perf_counter() - start) < SECONDS:
        step()
        steps += 1
    print(json.dumps({"tokens_per_second": steps * args.batch * args.window / seconds}))


if __name__ == "__main__":
    main()
