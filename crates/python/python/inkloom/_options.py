"""The keywords' types, for editors and type checkers. The library holds their defaults and limits."""

import errno
import math
import os
import reprlib
from collections.abc import Iterable, Mapping
from datetime import timedelta
from numbers import Real
from typing import Literal, TypeAlias, TypedDict

StrPath: TypeAlias = str | os.PathLike[str]
Layout: TypeAlias = Literal["text", "lines", "pairs", "chat"]
ModelKind: TypeAlias = Literal["lstm", "gru", "window-lstm", "bigru", "gru-conv", "transformer"]

# The library takes these as text, and they may be given as numbers.
_NAMES = {"column", "query_column", "label_column", "label"}
# The options that name a file to read, each with what to do if there is only its text.
_INPUTS = {
    "valid": "save the text to a file and give its path, or add it to the training text and set `holdout`",
    "exclude_file": "save the items to a file, one a line, and give its path",
}


class ComputeOptions(TypedDict, total=False):
    threads: int | None
    precision: Literal["auto", "f32"]


class ReadOptions(TypedDict, total=False):
    layout: Layout | None
    encoding: str | None
    column: str | int | None
    query_column: str | int | None
    label_column: str | int | None
    speaker: str | None
    header: bool | None


class TrainOptions(ReadOptions, ComputeOptions, total=False):
    output: StrPath | None
    force: bool
    resume: bool
    checkpoint_every: float
    tokens: Literal["char", "word"] | None
    min_count: int | None
    max_vocab: int | None
    model: ModelKind | None
    layers: int | None
    hidden: int | None
    heads: int | None
    embed: int | None
    tie: bool | None
    window: int | None
    time: float | str | timedelta | None
    epochs: float | None
    steps: int | None
    recipe: Literal["classic"] | None
    batch: int | None
    lr: float | None
    optimizer: Literal["muon", "adamw", "rmsprop"] | None
    schedule: Literal["decay", "constant"] | None
    dropout: float | None
    weight_decay: float | None
    seed: int | None
    holdout: float | None
    valid: StrPath | None
    pretrained: bool
    tune: Literal["lora", "full"] | None
    rank: int | None
    fingerprints: bool | None


class GenerateOptions(ComputeOptions, total=False):
    n: int | None
    length: int | None
    max_tokens: int | None
    paragraph: bool
    temperature: float | Iterable[float] | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    no_repeat: int | None
    repetition_penalty: float | None
    frequency_penalty: float | None
    presence_penalty: float | None
    seed: int | None
    label: str | int | None
    pattern: str | None
    contains: str | Iterable[str] | None
    ends_with: str | None
    exclude: str | Iterable[str] | None
    exclude_file: StrPath | None
    min_length: int | None
    stop: str | Iterable[str] | None
    acrostic: str | None
    rhyme: bool
    novel: bool
    filter: Literal["none", "slurs", "profanity"] | None
    particles: int | None
    after: str | None


class FillOptions(ComputeOptions, total=False):
    n: int | None
    blank: str | None
    label: str | int | None


class NextOptions(ComputeOptions, total=False):
    temperature: float | Iterable[float] | None
    top: int | None
    label: str | int | None


class ScoreOptions(ReadOptions, ComputeOptions, total=False):
    context: int | None
    label: str | int | None


def plain(options: Mapping[str, object]) -> dict[str, object]:
    """The options in JSON's types, which the library reads."""
    return {name: _plain_value(name, value) for name, value in options.items()}


def input_path(value: object, advice: str, name: str | None = None) -> str:
    """A path to read. Text in its place is refused with `advice`, and is not repeated in the error."""
    expected = "a path was expected" + (f" for `{name}`" if name else "")
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if not isinstance(value, str):
        raise TypeError(f"{expected}, not {type(value).__name__}; {advice}")
    if value == "-":
        return value
    try:
        os.stat(value)
    except OSError as error:
        if "\n" in value or error.errno == errno.ENAMETOOLONG:
            raise ValueError(f"{expected}, and this looks like text; {advice}") from None
        if error.errno == errno.ENOENT and " " in value:
            raise FileNotFoundError(f"{expected}, and there is no file {reprlib.repr(value)}; {advice}") from None
    return value


def _plain_value(name: str, value: object) -> object:
    if name in _INPUTS and value is not None:
        return input_path(value, _INPUTS[name], name)
    if name in _NAMES and isinstance(value, Real):
        return str(value)
    if hasattr(value, "tolist"):  # NumPy's scalars and arrays, and pandas columns
        value = value.tolist()
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise ValueError(f"`{name}` must fit in 64 bits")
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"`{name}` must be a finite number, but it is {value}")
        # So that a count can be written 1e6.
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Iterable):
        return [_plain_value(name, part) for part in value]
    raise TypeError(f"`{name}` cannot be of type {type(value).__name__}")
