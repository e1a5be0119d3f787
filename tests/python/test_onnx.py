"""Exports in ONNX Runtime, against the library's own results."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import inkloom

EMPTY, END, SEPARATOR, UNKNOWN = range(4)
TOLERANCE = 1e-4
PROMPTS = ["", "A", "Market Har", "Newcastle upon Tyne and Stratford upon Av"]

# Sizes that are no multiple of 16 show any padding that leaks into the file.
ARCHITECTURES = {
    "lstm": {"model": "lstm", "embed": 12, "tie": False},
    "lstm, deep and tied": {"model": "lstm", "layers": 3, "embed": 21, "tie": True},
    "lstm, projected": {"model": "lstm", "embed": 12, "tie": True},
    "gru": {"model": "gru", "embed": 12, "tie": False},
    "gru, deep and projected": {"model": "gru", "layers": 2, "embed": 12, "tie": True},
    "window-lstm, one-hot": {"model": "window-lstm", "window": 9},
    "window-lstm, deep and projected": {"model": "window-lstm", "window": 9, "layers": 2, "embed": 12, "tie": True},
    "bigru, of words": {"model": "bigru", "window": 6, "embed": 12, "min_count": 3},
    "bigru, deep and projected": {
        "model": "bigru",
        "tokens": "char",
        "window": 6,
        "layers": 3,
        "embed": 9,
        "tie": True,
    },
    "gru-conv": {"model": "gru-conv", "window": 17, "embed": 12, "tie": False},
    "gru-conv, projected": {"model": "gru-conv", "window": 22, "layers": 1, "embed": 12, "tie": True},
}


def train(**options):
    return inkloom.train(**{"hidden": 21, "steps": 40, "batch": 16, "lr": 0.02, "progress": False} | options)


class Export:
    def __init__(self, model):
        model.export("model.onnx")
        onnx.checker.check_model("model.onnx", full_check=True)
        self.session = onnxruntime.InferenceSession("model.onnx")
        self.shapes = {given.name: given.shape for given in self.session.get_inputs()}

    def run(self, **feed):
        return self.session.run(None, {name: np.asarray(feed[name]) for name in self.shapes})

    def zero_state(self, batch):
        return np.zeros((self.shapes["state"][0], batch, self.shapes["state"][2]), np.float32)

    def logits(self, ids, labels=(0,), following=()):
        """Of the token after `ids`, in one row for each label."""
        rows = len(labels)
        if "state" in self.shapes:
            return self.run(tokens=[[EMPTY, *ids]] * rows, state=self.zero_state(rows), label=labels)[0][:, -1]
        window = self.shapes["tokens"][1]
        tokens, following = padded(ids[-window:], window), padded(following[::-1], 20)
        return self.run(tokens=[tokens] * rows, following=[following] * rows, label=labels)[0]


def padded(ids, size):
    return [*ids, *[EMPTY] * (size - len(ids))]


def log_probabilities(logits):
    logits = logits.astype(np.float64)
    logits[[EMPTY, SEPARATOR, UNKNOWN]] = -np.inf
    return logits - np.logaddexp.reduce(logits)


@pytest.mark.parametrize("is_labelled", [False, True])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_log_probabilities_match(places, architecture, is_labelled):
    labels = ["long" if len(place) > 9 else "short" for place in places] if is_labelled else None
    model = train(lines=places, labels=labels, **ARCHITECTURES[architecture])
    export, names = Export(model), [None, *model.labels]
    ids = {token: index for index, token in enumerate(model.vocabulary)} | {None: END}
    for prompt in PROMPTS:
        for label, logits in zip(names, export.logits(model.encode(prompt), range(len(names))), strict=True):
            (own,) = model.next(prompt, label=label, temperature=1, top=len(ids), precision="f32")
            assert len(own.next) == len(model.vocabulary) - 3
            found = log_probabilities(logits)[[ids[entry.token] for entry in own.next]]
            assert found == pytest.approx(np.log([entry.probability for entry in own.next]), abs=TOLERANCE)


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_the_state_carries_a_text_on(places, kind):
    model = train(lines=places, model=kind, layers=2)
    export = Export(model)
    tokens = np.array([[EMPTY, *model.encode(text)] for text in ("Ashford", "Bristol")])
    whole, _ = export.run(tokens=tokens, state=export.zero_state(2))
    _, state = export.run(tokens=tokens[:, :3], state=export.zero_state(2))
    assert export.run(tokens=tokens[:, 3:], state=state)[0] == pytest.approx(whole[:, 3:], abs=TOLERANCE)


def test_gru_conv_reads_the_following_text(places):
    model = train(text=" ".join(places), layout="text", **ARCHITECTURES["gru-conv"])
    export, losses = Export(model), set()
    for after in ("ton Abbey", "yebbA not", "d"):
        (sample,) = model.generate("Ash", after=after, length=1, temperature=0, precision="f32")
        (logits,) = export.logits(model.encode("Ash"), following=model.encode(after))
        assert -log_probabilities(logits)[model.encode(sample.text)[-1]] == pytest.approx(sample.loss, abs=TOLERANCE)
        losses.add(sample.loss)
    assert len(losses) == 3


def test_metadata_holds_the_vocabulary_and_labels():
    model = train(lines=['"床前"', "a\\b", "c"], labels=["verse", "code", "code"])
    stored = Export(model).session.get_modelmeta().custom_metadata_map
    assert {key: json.loads(value) for key, value in stored.items()} == {
        "model": "lstm",
        "layout": "lines",
        "tokens": "char",
        "vocabulary": model.vocabulary,
        "labels": ["code", "verse"],
        "label_counts": [2, 1],
    }


@pytest.mark.parametrize("kind", ["lstm", "gru", "window-lstm", "bigru", "gru-conv"])
@pytest.mark.parametrize(
    ("source", "prompt", "expected"),
    [
        ({"lines": ["Tenby Bay", "Tenby Hill"], "labels": ["sea", "land"]}, ["Tenby", "--label", "sea"], "Tenby Bay"),
        ({"pairs": [("up", "down"), ("left", "right")]}, ["left"], "right"),
    ],
)
def test_the_example_writes_what_was_learnt(repository, kind, source, prompt, expected):
    train(**source, model=kind, window=16, steps=200).export("model.onnx")
    arguments = [sys.executable, repository / "examples" / "onnx_generate.py", "model.onnx", *prompt, "--temperature=0"]
    assert subprocess.check_output(arguments, text=True).strip() == expected


def test_the_command_replaces_only_with_force_and_never_its_input(command, model):
    model.save("own.safetensors")
    saved = Path("own.safetensors").read_bytes()
    Path("taken.onnx").write_text("mine")
    assert "--force" in command("export", "own.safetensors", "-o", "taken.onnx", status=1).stderr
    assert Path("taken.onnx").read_text() == "mine"
    assert (
        "also an input" in command("export", "own.safetensors", "-o", "./own.safetensors", "--force", status=1).stderr
    )
    assert Path("own.safetensors").read_bytes() == saved

    command("export", "own.safetensors", "-o", "taken.onnx", "--force")
    model.export("from_python.onnx")
    assert Path("taken.onnx").read_bytes() == Path("from_python.onnx").read_bytes()


def test_python_has_the_same_guards(model, model_file):
    Path("taken.onnx").write_text("mine")
    with pytest.raises(ValueError, match="`force`"):
        model.export("taken.onnx")
    with pytest.raises(ValueError, match="also an input"):
        inkloom.load(model_file).export(model_file, force=True)
    model.export("taken.onnx", force=True)
    assert onnx.load("taken.onnx").producer_name == "inkloom"
    model.save("other.safetensors")
    with pytest.raises(ValueError, match="holds an inkloom model"):
        model.export("other.safetensors", force=True)
    assert inkloom.load("other.safetensors").history == model.history
