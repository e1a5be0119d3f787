"""Measures what each feature promises, on real texts, and prints the figures as Markdown.

python bench/features.py [--keep FOLDER] [MEASURE...]
"""

import argparse
import csv
import random
import re
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from common import Report, Setup, cpu_name, print_header, print_row
from speed import STREAM

QUATRAIN = r"(\p{Han}{7}，\p{Han}{7}。){2}"


def row(what: str, figure: str) -> None:
    print_row([what, figure])


class Features:
    def __init__(self, setup: Setup, folder: Path) -> None:
        self.setup, self.folder = setup, folder

    def write(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text, encoding="utf-8")
        return self.folder / name

    def lines(self, name: str) -> list[str]:
        return self.setup.corpus(name).read_text(encoding="utf-8").splitlines()

    def split(self, name: str, held_out: int) -> tuple[Path, list[str]]:
        """A file of all but some random lines, and those lines."""
        lines = self.lines(name)
        random.Random(0).shuffle(lines)
        return self.write(Path(name).name, "\n".join(lines[held_out:])), lines[:held_out]

    def train(self, text: Path, *flags: object) -> tuple[Path, Report]:
        model = self.folder / f"{text.stem}.safetensors"
        return model, self.setup.inkloom("train", text, "-o", model, "--force", *flags)[-1]

    def texts(self, *words: object) -> list[str]:
        return [sample["text"] for sample in self.setup.inkloom(*words, "--seed", 1)]

    def replies(self, model: Path, queries: list[str], *flags: str) -> list[str]:
        command = [str(self.setup.binary), "reply", str(model), "--seed", "1", *flags]
        done = subprocess.run(command, input="\n".join(queries), capture_output=True, encoding="utf-8", check=True)
        return done.stdout.split("\n")[:-1]

    def seconds(self, *words: object) -> float:
        return statistics.median(self.setup.timed(*words)[1] for _ in range(5))

    def footprint(self) -> None:
        model = self.folder / "footprint.safetensors"
        for name in ("tinyshakespeare.txt", "xiyouji.txt"):
            flags = [*STREAM.split(), "--time", 10, "--checkpoint-every", 5]
            peak = self.setup.cost("train", self.setup.corpus(name), "-o", model, "--force", *flags).megabytes
            row(f"Peak memory, training the 2 × 256 LSTM on `{name}`", f"{peak:.0f} MB")
            row(
                "Its first character, as a whole command",
                f"{1e3 * self.seconds('generate', model, '--length', 1):.0f} ms",
            )
        opening = self.write("opening.txt", self.setup.corpus("xiyouji.txt").read_text(encoding="utf-8")[:80125])
        flags = ["--model", "window-lstm", "--recipe", "classic", "--steps", 10]
        peak = self.setup.cost("train", opening, "-o", model, "--force", *flags).megabytes
        row("Peak memory, classic `window-lstm` on 80,125 characters", f"{peak:.0f} MB")

    def shakespeare(self) -> None:
        text = self.setup.corpus("tinyshakespeare.txt").read_text(encoding="utf-8")
        cut = int(len(text) * 0.9)
        train, test = self.write("plays.txt", text[:cut]), self.write("last.txt", text[cut:])
        for seconds in (10, 25):
            model, _ = self.train(train, "--time", seconds)
            scores = (self.setup.inkloom("score", model, test, *flags)[0] for flags in ([], ["--context", 256]))
            what = f"Loss on the last 10% of `tinyshakespeare.txt` after {seconds} s; with `--context 256`"
            row(what, "; ".join(f"{score['loss']:.4f}" for score in scores))

    def lists(self) -> None:
        names, held_out = self.split("names.txt", 1000)
        model, _ = self.train(names, "--time", 20)
        loss = self.setup.inkloom("score", model, self.write("held-out.txt", "\n".join(held_out)))[0]["loss"]
        row("Loss on 1,000 held-out names of `names.txt`, after 20 s", f"{loss:.3f}")
        model, report = self.train(self.setup.corpus("lists/dinos.txt"))
        known = set(self.lines("lists/dinos.txt"))
        new = statistics.mean(text not in known for text in self.texts("generate", model, "-n", 1000))
        row(f"Default samples that are not in `dinos.txt`, after {report['seconds']:.1f} s", f"{new:.1%}")

    def pairs(self) -> None:
        couplets, held_out = self.split("pairs/couplets.tsv", 1000)
        queries = [line.partition("\t")[0] for line in held_out]
        replies = self.replies(self.train(couplets, "--time", 60)[0], queries)
        share = statistics.mean(len(query) == len(reply) for query, reply in zip(queries, replies, strict=True))
        row("Replies of the right length to 1,000 unseen couplet lines, after 60 s", f"{share:.1%}")
        for name in ("chatterbot_en.tsv", "chatterbot_zh.tsv"):
            answers = defaultdict(set)
            for query, _, answer in (line.partition("\t") for line in self.lines(f"pairs/{name}")):
                answers[query].add(answer)
            model, report = self.train(self.setup.corpus(f"pairs/{name}"))
            replies = self.replies(model, list(answers), "--temperature", "0")
            share = statistics.mean(reply in own for own, reply in zip(answers.values(), replies, strict=True))
            row(
                f"Questions of `{name}` given one of their own answers, after {report['seconds']:.0f} s", f"{share:.1%}"
            )

    def infill(self) -> None:
        text = self.setup.corpus("tinyshakespeare.txt").read_text(encoding="utf-8")
        cut = int(len(text) * 0.9)
        model, _ = self.train(self.write("infill.txt", text[:cut]), "--model", "gru-conv", "--time", 20)
        places, both, left = random.Random(0).sample(range(cut + 30, len(text) - 21), 200), 0, 0
        for at in places:
            before, after = text[at - 30 : at].lstrip("-"), text[at + 1 : at + 13]
            both += self.setup.inkloom("fill", model, f"{before}_{after}")[0]["text"][len(before)] == text[at]
            left += self.setup.inkloom("next", model, before)[0]["next"][0]["token"] == text[at]
        figures = f"{both / len(places):.1%}; {left / len(places):.1%}"
        row("Held-out characters that `gru-conv` gets right after 20 s: with `fill`; from the left alone", figures)

    def fine_tuning(self) -> None:
        parent, _ = self.train(self.setup.corpus("novels/sanguo.txt"), "--time", 20)
        runs = (
            self.train(self.setup.corpus("novels/luxun.txt"), "--time", 20, *flags)
            for flags in (["--from", parent], [])
        )
        losses = "; ".join(f"{report['valid_loss']:.3f}" for _, report in runs)
        row("Held-out loss on `luxun.txt` after 20 s: from a 20 s model of `sanguo.txt`; from scratch", losses)

    def against_rejection(self, model: Path, constraint: list[str], matcher: str, *flags: object) -> None:
        free = self.setup.inkloom("generate", model, *flags, "--seed", 1)
        kept = [sample for sample in free if re.fullmatch(matcher, " ".join(sample["text"].split()))][:1000]
        steered = self.setup.inkloom("generate", model, *flags[2:], *constraint, "-n", len(kept), "--seed", 2)

        def summary(samples: list[Report]) -> str:
            distinct = len({sample["text"] for sample in samples}) / len(samples)
            return f"{statistics.mean(sample['loss'] for sample in samples):.3f}, {distinct:.0%}"

        what = f"Mean loss and distinct share of {len(kept):,} with `{' '.join(constraint)}`: steered; by rejection"
        row(what, f"{summary(steered)}; {summary(kept)}")

    def steering(self) -> None:
        cities = self.setup.corpus("lists/world-cities.csv")
        model, _ = self.train(cities, "--column", "name", "--label-column", "country")
        towns = ["generate", model, "--label", "Germany", "--pattern", r"Ober\p{Ll}{4,10}", "--novel", "-n", 200]
        with cities.open(encoding="utf-8") as table:
            assert {city["name"] for city in csv.DictReader(table)}.isdisjoint(self.texts(*towns))
        row("200 novel German towns, as a whole command", f"{1e3 * self.seconds(*towns):.0f} ms")
        for pattern in (".{5,9}burg", "K.*z"):
            self.against_rejection(model, ["--pattern", pattern], pattern, "-n", 500_000, "--label", "Germany")

        model, _ = self.train(self.setup.corpus("novels/alice.txt"))
        for word in ("Queen", "garden"):
            self.against_rejection(model, ["--contains", word], f".*{word}.*", "-n", 8000, "--length", 100)
        seconds = self.seconds("generate", model, "--contains", "Shakespeare")
        row("500 characters with a word that occurs once in `alice.txt`", f"{1e3 * seconds:.0f} ms")

        model, _ = self.train(self.setup.corpus("tang.csv"), "--column", "text", "--label-column", "form")
        verse = ["--label", "七绝", "--pattern", QUATRAIN, "--acrostic", "春夏秋冬", "--rhyme"]
        row("A rhymed acrostic quatrain", f"{1e3 * self.seconds('generate', model, *verse):.0f} ms")
        poems = self.texts("generate", model, "--label", "五绝", "-n", 1000)
        share = statistics.mean(bool(re.fullmatch("(.{5}[，。？！；]){4}", poem)) for poem in poems)
        row("Poems of the right form from `--label 五绝` alone", f"{share:.1%}")


def main() -> None:
    names = ["footprint", "shakespeare", "lists", "pairs", "infill", "fine_tuning", "steering"]
    parser = argparse.ArgumentParser(description=__doc__)
    Setup.add_arguments(parser)
    parser.add_argument("measures", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--keep", type=Path, help="a folder to leave the models in")
    args = parser.parse_args()
    print(cpu_name())
    print_header("Measure", "Result")
    with tempfile.TemporaryDirectory() as folder:
        features = Features(Setup.from_arguments(args), args.keep or Path(folder))
        for name in args.measures:
            measure: Callable[[], None] = getattr(features, name)
            measure()


if __name__ == "__main__":
    main()
