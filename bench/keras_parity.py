"""Checks that `--recipe classic` follows Keras's loss, from the same first weights and the same batches.

    python bench/keras_parity.py short.txt

Needs keras with a backend (KERAS_BACKEND chooses it), and safetensors. Exits with 1 if an epoch differs by over 3%.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parent.parent
RATES = {"window-lstm": 1e-3, "bigru": 3e-3, "gru-conv": 1e-3}
WINDOW, FOLLOWING = 30, 20
TOLERANCE = 0.03

Array = NDArray[np.float32]
Weights = dict[str, Array]


class Builder:
    """Applies Keras layers that hold inkloom's weights."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    @staticmethod
    def apply(layer: Any, x: Any, values: list[Array]) -> Any:
        y = layer(x)
        layer.set_weights(values)
        return y

    def embed(self, tokens: Any, prefix: str = "") -> Any:
        table = self.weights[f"{prefix}embedding.weight"]
        return self.apply(keras.layers.Embedding(*table.shape), tokens, [table])

    def one_hot_lstm(self, tokens: Any) -> Any:
        table, recurrent = self.weights["embedding.weight"], self.weights["rnn.weight_hh_l0"].T
        values = [table, recurrent, self.weights["rnn.bias_hh_l0"]]
        return self.apply(keras.layers.LSTM(len(recurrent)), keras.ops.one_hot(tokens, len(table)), values)

    def gru_values(self, suffix: str) -> list[Array]:
        def in_keras_order(part: str) -> Array:
            reset, update, candidate = np.split(self.weights[f"rnn.{part}_{suffix}"], 3)
            return np.concatenate([update, reset, candidate]).T

        biases = np.stack([in_keras_order("bias_ih"), in_keras_order("bias_hh")])
        return [in_keras_order("weight_ih"), in_keras_order("weight_hh"), biases]

    def two_grus(self, tokens: Any, bidirectional: bool) -> Any:
        x = self.embed(tokens)
        for depth, units in enumerate([256, 128]):
            layer, values = keras.layers.GRU(units, return_sequences=depth == 0), self.gru_values(f"l{depth}")
            if bidirectional:
                layer, values = keras.layers.Bidirectional(layer), values + self.gru_values(f"l{depth}_reverse")
            x = self.apply(layer, x, values)
        return x

    def convolved(self, tokens: Any, name: str, widths: tuple[int, int]) -> Any:
        x = self.embed(tokens, f"{name}.")
        pools = [keras.layers.MaxPooling1D(2), keras.layers.GlobalMaxPooling1D()]
        for number, filters, width, pool in zip([1, 2], [64, 32], widths, pools, strict=True):
            values = [self.weights[f"{name}.conv{number}.{part}"].T for part in ("weight", "bias")]
            x = pool(self.apply(keras.layers.Conv1D(filters, width, activation="relu"), x, values))
        return x

    def network(self, kind: str) -> Any:
        window = keras.Input((WINDOW,), dtype="int32", name="window")
        inputs = {"window": window}
        features = self.one_hot_lstm(window) if kind == "window-lstm" else self.two_grus(window, kind == "bigru")
        if kind == "gru-conv":
            inputs["following"] = keras.Input((FOLLOWING,), dtype="int32", name="following")
            sides = [self.convolved(inputs["following"], "after", (5, 3)), self.convolved(window, "before", (7, 5))]
            features = keras.layers.Concatenate()([features, *sides])
        head = [self.weights["head.weight"].T, self.weights["head.bias"]]
        return keras.Model(inputs, self.apply(keras.layers.Dense(len(head[1]), activation="softmax"), features, head))


def run_inkloom(text: Path, flags: list[str]) -> tuple[Weights, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as name:
        example = ["cargo", "run", "-q", "-p", "inkloom", "-F", "inspect-batches", "--example", "classic_run", "--"]
        subprocess.run([*example, str(text.resolve()), name, "--recipe", "classic", *flags], cwd=ROOT, check=True)
        return load_file(Path(name, "start.safetensors")), json.loads(Path(name, "run.json").read_bytes())


def keras_losses(kind: str, weights: Weights, run: dict[str, Any]) -> Iterator[float]:
    """The training loss of each epoch, in nats per character."""
    network = Builder(weights).network(kind)
    network.compile(keras.optimizers.RMSprop(RATES[kind]), "sparse_categorical_crossentropy")
    lengths = np.array([max(len(spelling), 1) for spelling in run["spellings"]])
    epoch_ends = {point["step"] for point in run["curve"]}
    nats, characters = 0.0, 0
    for step, group in itertools.groupby(run["passes"], key=lambda one: one["step"]):
        passes = list(group)
        inputs = {name: np.hstack([one[name] for one in passes]).T for name in network.input}
        targets = np.hstack([one["targets"] for one in passes])
        network.reset_metrics()
        nats += float(network.train_on_batch(inputs, targets)) * len(targets)
        characters += lengths[targets].sum()
        if step + 1 in epoch_ends:
            yield nats / characters
            nats, characters = 0.0, 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path, help="a few thousand characters")
    parser.add_argument("--model", choices=RATES, action="append", help="default: all three")
    parser.add_argument("--epochs", default="3")
    parser.add_argument("--batch", default="1024")
    parser.add_argument("--precision", choices=["auto", "f32"], default="auto")
    arguments = parser.parse_args()
    flags = [f"--{name}={getattr(arguments, name)}" for name in ("epochs", "batch", "precision")]

    followed = True
    print(f"{'model':12} epoch  inkloom    keras  difference")
    for kind in arguments.model or RATES:
        weights, run = run_inkloom(arguments.text, ["--model", kind, *flags])
        for epoch, (point, theirs) in enumerate(zip(run["curve"], keras_losses(kind, weights, run), strict=True), 1):
            difference = point["train_loss"] / theirs - 1
            followed &= bool(abs(difference) <= TOLERANCE)
            print(f"{kind:12} {epoch:5} {point['train_loss']:8.4f} {theirs:8.4f} {difference:+11.3%}", flush=True)
    return 0 if followed else 1


if __name__ == "__main__":
    sys.exit(main())
