"""Times inkloom and its peers back to back, and prints the ratios as Markdown.

    python bench/speed.py [--avx2] [--only stream|classic]

Run it with a Python that has the peers' requirements, on an otherwise idle machine.
"""

import argparse
import itertools
import os
import random
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from common import AVX2_CAPS, TRAINING_FLOP, Setup, cpu_has_bf16, machine, print_header, print_row

STREAM = "--layers 2 --hidden 256 --embed 256 --tie false --batch 64 --window 64 --optimizer adamw --dropout 0"
CLASSIC = "--recipe classic --tokens char --model"
# Start-up and saving count against inkloom alone, so the slower networks get longer.
TRAINING_SECONDS = {STREAM: 8, CLASSIC: 20}
CHARACTERS = 400_000
RESERVED_IDS = 4


@dataclass(frozen=True)
class Case:
    name: str
    peer_name: str
    vocabulary: int
    flags: str


CASES = {
    "stream": [Case("lstm", "stream-lstm", 65, STREAM), Case("lstm", "stream-lstm-zh", 4500, STREAM)],
    "classic": [
        Case("window-lstm", "lstm", 2667, f"{CLASSIC} window-lstm"),
        Case("bigru", "bigru", 16000, f"{CLASSIC} bigru"),
        Case("gru-conv", "gru-conv", 4500, f"{CLASSIC} gru-conv"),
    ],
}


def write_zipf_text(path: Path, vocabulary: int) -> None:
    """Tokens from the same Zipf law that the peers draw theirs from, each present at least once."""
    alphabet = [chr(0x4E00 + rank) for rank in range(vocabulary - RESERVED_IDS)]
    weights = [1 / rank for rank in range(1, len(alphabet) + 1)]
    generator = random.Random(0)
    text = alphabet + generator.choices(alphabet, weights, k=CHARACTERS)
    generator.shuffle(text)
    path.write_text("".join(text), encoding="utf-8")


def training_rate(setup: Setup, case: Case, model: Path) -> float:
    text = model.with_suffix(".txt")
    write_zipf_text(text, case.vocabulary)
    seconds = TRAINING_SECONDS[STREAM if case.flags == STREAM else CLASSIC]
    flags = [*case.flags.split(), "--as", "text", "--holdout", 0, "--time", seconds]
    return setup.training_rate(text, model, *flags)


def peer_rate(setup: Setup, case: Case, frameworks: list[str], bf16: bool, *flags: str) -> tuple[float, str]:
    """The fastest peer's tokens a second, and its name."""
    rates = []
    for framework, narrow in itertools.product(frameworks, [False, True] if bf16 else [False]):
        report = setup.peer("step_speed.py", framework, case.peer_name, *flags, *["--bf16"] * narrow)
        rates.append((float(report["tokens_per_second"]), f"{framework} {'bf16' if narrow else 'f32'}"))
    return max(rates)


def generation_rate(setup: Setup, model: Path, samples: int) -> float:
    """Tokens a second over a whole command of about a second, loading and printing included: the median of three."""

    def rate(length: int) -> float:
        results, seconds = setup.timed("generate", model, "-n", samples, "--length", length, "--temperature", 1)
        return float(sum(result["tokens"] for result in results) / seconds)

    length = int(rate(int(rate(50) / samples / 4) + 1) / samples) + 1
    return statistics.median(rate(length) for _ in range(3))


def compare(setup: Setup, case: Case, args: argparse.Namespace, bf16: bool, model: Path) -> None:
    def report(job: str, ours: float, theirs: float, peer: str, gflops: str = "") -> None:
        comparison = [peer, f"{theirs:,.0f}", f"{ours / theirs:.1f}"]
        print_row([job, case.name, case.vocabulary, f"{ours:,.0f}", gflops, *comparison])

    is_stream = case in CASES["stream"]
    frameworks = ["torch"] if is_stream else args.frameworks
    ours = training_rate(setup, case, model)
    gflops = f"{ours * TRAINING_FLOP * setup.weight_uses(model) / 1e9:.0f}" if is_stream else ""
    report("train", ours, *peer_rate(setup, case, frameworks, bf16), gflops)
    if args.no_generation:
        return
    if not is_stream:
        report("generate 1", generation_rate(setup, model, 1), *peer_rate(setup, case, frameworks, False, "--generate"))
        return
    for samples in (1, 64):
        ours = generation_rate(setup, model, samples)
        onnx = setup.peer("generate_speed.py", "--vocabulary", case.vocabulary, "--batch", samples)
        for weights in ("float", "int8"):
            report(f"generate {samples}", ours, onnx[weights], f"ONNX Runtime {weights}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Setup.add_arguments(parser)
    parser.add_argument("--avx2", action="store_true", help="cap inkloom and the training peers to AVX2")
    parser.add_argument("--only", choices=CASES)
    parser.add_argument("--no-generation", action="store_true")
    parser.add_argument("--frameworks", nargs="+", default=["torch", "tensorflow", "jax"], help="for the classics")
    args = parser.parse_args()
    setup, bf16 = Setup.from_arguments(args), cpu_has_bf16() and not args.avx2
    os.environ.update(AVX2_CAPS if args.avx2 else {})

    print(f"{machine()}{', capped to AVX2' * args.avx2}; tokens a second")
    print_header("Job", "Model", "Vocabulary", "inkloom", "GFLOP/s", "Peer", "Its rate", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        for group in [args.only] if args.only else CASES:
            for case in CASES[group]:
                compare(setup, case, args, bf16, Path(folder, f"{case.peer_name}.safetensors"))


if __name__ == "__main__":
    main()
