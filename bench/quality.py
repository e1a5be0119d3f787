"""Compares the held-out loss that inkloom, with no flags, and a tuned PyTorch LSTM reach in a given time.

    python bench/quality.py tinyshakespeare.txt xiyouji.txt --ours 15 30 --theirs 60

Both train on the first 90% of a text and are scored on the rest, in nats per character. inkloom's time covers its whole
command; the peer's covers its training loop.
"""

import argparse
import tempfile
from pathlib import Path

from common import Setup, cpu_has_bf16, cpu_name, print_header, print_row

LARGE_VOCABULARY = 500
LONG_RUN_SECONDS = 120


def peer_flags(vocabulary: int, seconds: float) -> list[str]:
    """The best flags known for the peer."""
    long_run, bf16 = seconds > LONG_RUN_SECONDS, cpu_has_bf16()
    if vocabulary > LARGE_VOCABULARY:
        flags = "--tie --lr 0.02 --batch 32 " + ("--hidden 256 --dropout 0.15" if long_run else "--hidden 192")
    else:
        flags = "--hidden 512 --dropout 0.15 --decay 0.2" if long_run else "" if bf16 else "--hidden 256"
    return [*flags.split(), "--muon", *["--bf16"] * bf16]


def compare(setup: Setup, name: str, ours: list[float], theirs: list[float], folder: Path) -> None:
    text = setup.corpus(name).read_text(encoding="utf-8-sig")
    cut = int(len(text) * 0.9)
    whole, train, test, model = (folder / part for part in ("whole.txt", "train.txt", "test.txt", "model.safetensors"))
    for path, part in ((whole, text), (train, text[:cut]), (test, text[cut:])):
        path.write_text(part, encoding="utf-8")
    for seconds in ours:
        _, took = setup.timed("train", train, "-o", model, "--force", "--time", seconds)
        print_row([Path(name).name, "inkloom", f"{took:.1f}", f"{setup.inkloom('score', model, test)[0]['loss']:.4f}"])
    for seconds in theirs:
        result = setup.peer("time_to_quality.py", whole, "--seconds", seconds, *peer_flags(len(set(text)), seconds))
        print_row([Path(name).name, "PyTorch", f"{seconds:.1f}", f"{result['loss']:.4f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Setup.add_arguments(parser)
    parser.add_argument("texts", nargs="+", help="paths within the corpora folder")
    parser.add_argument("--ours", type=float, nargs="*", default=[15, 30], metavar="SECONDS")
    parser.add_argument("--theirs", type=float, nargs="*", default=[60], metavar="SECONDS")
    args = parser.parse_args()
    setup = Setup.from_arguments(args)
    print(cpu_name())
    print_header("Text", "Program", "Seconds", "Loss")
    with tempfile.TemporaryDirectory() as folder:
        for name in args.texts:
            compare(setup, name, args.ours, args.theirs, Path(folder))


if __name__ == "__main__":
    main()
