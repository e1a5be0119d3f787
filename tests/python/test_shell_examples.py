"""Runs the `inkloom` lines of the README and the manual, on small stand-ins for the files that they name."""

import re
import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

MANUAL = ("training", "fine-tuning", "generating", "models", "recipes", "inputs")
PAGES = ["README.md", *(f"docs/{page}.md" for page in MANUAL)]
PROSE = (
    "Once the miller went down to the garden gate,\nand the geese went with him.\n"
    "‘Is the gate shut?’ said the miller. ‘Who has taken the key?’\n\n"
    "Nobody knew, so they all sat by the river in the sun,\nquite lazy, and waited for Jack.\n\n"
) * 8
VERSES = [
    "春风吹过小桥东，夏雨初晴万里空。秋月照人江水上，冬云带雪入山中。",
    "山高云自在，水远月光明。夜静人归去，江边一鸟鸣。",
]


def write_stand_ins(places):
    for name in ("novel.txt", "letters.txt", "alice.txt", "headlines.txt"):
        Path(name).write_text(PROSE, encoding="utf-8")
    poems = f"author,form,text\n甲,七绝,{VERSES[0]}\n乙,五绝,{VERSES[1]}\n"
    towns = "name,country\n" + "".join(f"{name},Germany\n" for name in places if "," not in name)
    chinese = "".join(VERSES) + "行者笑道：师父，那妖精来了。\n"
    files = {
        "poems.csv": poems,
        "poets.json": '{"poets": [{"poet": {"name": "Ada"}, "poems": [{"verse": "The tide"}, {"verse": "came in"}]}]}',
        "family.txt": "13/03/2024, 10:00 - Tom: Tea?\n13/03/2024, 10:01 - Mira: Yes, please\n" * 3,
        "tang.csv": poems,
        "world-cities.csv": towns,
        "couplets.tsv": "山高云自在\t水远月光明\n",
    }
    for name, text in (files | dict.fromkeys(["xiyouji.txt", "opening.txt", "luxun.txt"], chinese * 4)).items():
        Path(name).write_text(text, encoding="utf-8")
    with zipfile.ZipFile("chat.zip", "w") as archive:
        archive.write("family.txt", "_chat.txt")


@pytest.mark.parametrize("page", PAGES)
def test_commands_run(repository, program, places, page):
    blocks = re.findall(r"^```sh\n(.*?)^```", (repository / page).read_text(encoding="utf-8"), re.S | re.M)
    lines = [line.partition(" | ")[0] for block in blocks for line in block.replace("\\\n", " ").splitlines()]
    # A server never returns, and workbooks and other encodings have tests of their own.
    skipped = re.compile(r" serve |\.xlsx|--encoding")
    commands = [
        shlex.split(line, comments=True) for line in lines if line.startswith("inkloom ") and not skipped.search(line)
    ]
    assert commands
    shutil.copytree(repository / "samples", "samples")
    write_stand_ins(places)

    def run(words):
        brief = ["--steps", "3"] if words[0] == "train" and "--steps" not in words else []
        if "--pretrained" in words:
            words.remove("--pretrained")
            words += ["--from", repository / "crates/inkloom/tests/fixtures/qwen3"]
        result = subprocess.run([program, *words, *brief], capture_output=True, encoding="utf-8", input="")
        assert result.returncode == 0, f"{words}: {result.stderr}"

    if page == "docs/generating.md":
        run(["train", "novel.txt"])
        run(["train", "samples/places.txt"])
    for _, *words in commands:
        run(words)
