"""Checks a model's exports with the programs that they are for.

    python bench/export_parity.py MODEL... [--inkloom PROGRAM] [--llama-simple PROGRAM]

`transformers` must find the loss that inkloom finds, within 1%, and llama.cpp must write the same greedy opening.
Needs torch, transformers, and llama.cpp's programs. The models must be of prose or lists.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

TEXT = "The rain in the garden is over, and the boats that lay there all day begin to lift."
PROMPT = "The rain in the"
TOKENS = 12


def run(*words: object) -> str:
    return subprocess.run(list(map(str, words)), capture_output=True, check=True).stdout.decode(errors="replace")


def loss_in_transformers(folder: Path, count: int) -> float:
    """Nats per token, over the first `count`. Only a model of lists counts the end among them."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    start, end = model.config.bos_token_id, model.config.eos_token_id
    tokens = torch.tensor([[start, *tokenizer.encode(TEXT, add_special_tokens=False), end]])[:, : count + 1]
    with torch.no_grad():
        return float(model(tokens, labels=tokens).loss)


def check(model: str, inkloom: str, llama_simple: str, scratch: Path) -> bool:
    text, folder, gguf = scratch / "text.txt", scratch / "folder", scratch / "model.gguf"
    text.write_text(TEXT)
    for output in (folder, gguf):
        run(inkloom, "export", model, "-o", output)

    exact = ["--precision", "f32", "--json"]
    score = json.loads(run(inkloom, "score", model, text, "--as", "lines", *exact))
    ours, theirs = score["loss"] * score["characters"] / score["tokens"], loss_in_transformers(folder, score["tokens"])
    greedy = ["--temperature", 0, "--max-tokens", TOKENS, "--filter", "none"]
    opening = json.loads(run(inkloom, "generate", model, PROMPT, *greedy, *exact))["text"]
    written = run(llama_simple, "-m", gguf, "-n", TOKENS, PROMPT)
    print(f"{model}: loss {ours:.4f}, in transformers {theirs:.4f}\n  inkloom   {opening!r}\n  llama.cpp {written!r}")
    return bool(abs(theirs / ours - 1) < 0.01 and opening in written)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--inkloom", default="inkloom")
    parser.add_argument("--llama-simple", default="llama-simple")
    args = parser.parse_args()
    failed = []
    for model in args.models:
        with tempfile.TemporaryDirectory() as scratch:
            if not check(model, args.inkloom, args.llama_simple, Path(scratch)):
                failed.append(model)
    if failed:
        raise SystemExit(f"the exports of {', '.join(failed)} differ")


if __name__ == "__main__":
    main()
