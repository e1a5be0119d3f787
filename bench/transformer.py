"""Times transformers against llama.cpp, peft and PyTorch back to back, and prints the ratios as Markdown.

    python bench/transformer.py [--avx2] [--only generate|lora|scratch|quality] [--llama FOLDER]

Run it with a Python that has the peers' requirements, on an otherwise idle machine. FOLDER holds a build of llama.cpp
for this machine or, with `--avx2`, for AVX2.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from common import AVX2_CAPS, ROOT, Setup, build, cpu_has_bf16, json_lines, machine, print_header, print_row

SMALL, LARGE = "HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-360M"
JOBS = {"prompt": "A prompt of 512 tokens", "write_32": "32 samples", "write_1": "One sample"}
# Blocks, width, heads, batch and window: nanoGPT's recipe for a CPU, and its larger shape.
SHAPES = [(4, 128, 4, 12, 64), (6, 384, 6, 8, 256)]
# The text, how the peer reads it, and the peer's best flags for it.
QUALITY = [
    ("lists/headlines.txt", "lines", "--lines --score 8000 --batch 1 --window 128"),
    ("novels/alice.txt", "text", ""),
    ("pairs/chatterbot_en.tsv", "lines", "--lines --score 8000 --batch 1 --window 128"),
]


def compare(job: str, ours: float, theirs: float, peer: str) -> None:
    print_row([job, f"{ours:,.0f}", peer, f"{theirs:,.0f}", f"{ours / theirs:.1f}"])


def generation(setup: Setup, args: argparse.Namespace) -> None:
    rates = build("examples/token_rates", "--example", "token_rates")
    for base in args.bases:
        ours = json_lines([rates, f"hf:{base}"])[0]
        theirs = setup.peer("llama_speed.py", "--base", base, "--programs", args.llama, "--formats", "q8_0")["q8_0"]
        for key, job in JOBS.items():
            compare(f"{job}, {Path(base).name}", ours[key], theirs[key], "llama.cpp q8_0")


def lora(setup: Setup, precisions: list[list[str]], model: Path) -> None:
    text = setup.corpus("tinyshakespeare.txt")
    flags = ["--from", f"hf:{SMALL}", "--rank", 16, "--batch", 2, "--window", 256, "--holdout", 0, "--time", 20]
    ours = setup.training_rate(text, model, *flags)
    theirs = [setup.peer("finetune.py", text, "--seconds", 10, "--score", 100, *precision) for precision in precisions]
    compare("LoRA, 2 x 256", ours, max(report["tokens_per_second"] for report in theirs), "peft")


def scratch(setup: Setup, precisions: list[list[str]], model: Path) -> None:
    for shape in SHAPES:
        names = ["--layers", "--hidden", "--heads", "--batch", "--window"]
        flags = [word for pair in zip(names, shape, strict=True) for word in pair]
        flags += ["--model", "transformer", "--optimizer", "adamw", "--dropout", 0, "--holdout", 0, "--time", 8]
        ours = setup.training_rate(setup.corpus("tinyshakespeare.txt"), model, *flags)
        peer = [sys.executable, ROOT / "bench/torch_transformer.py", *shape]
        theirs = max(json_lines([*peer, *precision])[0]["tokens_per_second"] for precision in precisions)
        compare(f"From scratch, {shape[0]} x {shape[1]}", ours, theirs, "PyTorch")


def without_licence(text: str) -> str:
    """A book from Project Gutenberg ends in a licence, which every base knows by heart."""
    return text.partition("End of Project Gutenberg")[0]


def split_as_the_peer(whole: str, layout: str, flags: str) -> tuple[str, str]:
    """The part that `finetune.py` learns, and the part that it scores."""
    if layout == "text":
        cut = int(len(whole) * 0.9)
        return whole[:cut], whole[cut : cut + 20_000]
    lines = [line.strip() for line in whole.split("\n") if line.strip()]
    held_out = "\n".join(lines[::10])[: int(flags.split("--score ")[1].split()[0])].split("\n")[:-1]
    return "\n".join(line for number, line in enumerate(lines) if number % 10), "\n".join(held_out)


def quality(setup: Setup, precision: list[str], model: Path, texts: list[str]) -> None:
    print_header("Text", "peft, 60 s of its loop", "inkloom, 15 s in all", "30 s", "Peak MB")
    whole, learnt, scored = (model.with_name(f"{name}.txt") for name in ("whole", "learnt", "scored"))
    for name, layout, flags in (case for case in QUALITY if case[0] in texts):
        text = without_licence(setup.corpus(name).read_text(encoding="utf-8-sig"))
        for path, part in zip((whole, learnt, scored), (text, *split_as_the_peer(text, layout, flags)), strict=True):
            path.write_text(part, encoding="utf-8")
        losses = [setup.peer("finetune.py", whole, *flags.split(), *precision)["loss"]]
        for seconds in (15, 30):
            cost = setup.cost(
                "train", learnt, "--as", layout, "--pretrained", "--time", seconds, "-o", model, "--force"
            )
            losses.append(setup.inkloom("score", model, scored)[0]["loss"])
        print_row([Path(name).name, *(f"{loss:.3f}" for loss in losses), f"{cost.megabytes:.0f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Setup.add_arguments(parser)
    parser.add_argument("--avx2", action="store_true", help="cap inkloom and the training peers to AVX2")
    parser.add_argument("--only", nargs="+", default=["generate", "lora", "scratch", "quality"])
    parser.add_argument("--llama", default="", help="the folder of llama-bench, unless it is on PATH")
    parser.add_argument("--bases", nargs="+", default=[SMALL, LARGE])
    parser.add_argument("--texts", nargs="+", default=[name for name, _, _ in QUALITY])
    args = parser.parse_args()
    setup = Setup.from_arguments(args)
    os.environ.update(AVX2_CAPS if args.avx2 else {})
    precisions = [[], ["--bf16"]] if cpu_has_bf16() and not args.avx2 else [[]]

    print(f"{machine()}{', capped to AVX2' * args.avx2}; tokens a second")
    print_header("Job", "inkloom", "Peer", "Its rate", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.safetensors")
        if "generate" in args.only:
            generation(setup, args)
        if "lora" in args.only:
            lora(setup, precisions, model)
        if "scratch" in args.only:
            scratch(setup, precisions, model)
        if "quality" in args.only:
            quality(setup, precisions[-1], model, args.texts)


if __name__ == "__main__":
    main()
