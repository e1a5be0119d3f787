"""A trained model."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import starmap
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast, overload

from . import _native, _sources
from ._options import FillOptions, GenerateOptions, Layout, ModelKind, NextOptions, ScoreOptions, StrPath, plain
from ._results import CurvePoint, Distribution, ItemScore, NextToken, Sample, Score

if TYPE_CHECKING:
    from pathlib import Path

    from typing_extensions import Unpack

Rows: TypeAlias = Iterable[str | Sample | None] | Iterable[Iterable[str | None] | None]
Scored: TypeAlias = StrPath | Rows


def load(path: StrPath) -> Model:
    """Reads a model's file, a folder in Hugging Face's layout, or `hf:OWNER/NAME`, which is downloaded once."""
    return Model(_native.Model.load(path))


class Model:
    """A trained model, from `train` or `load`. It never changes, so threads and forked processes can share it.

    The `options` of a method are the flags of the command of the same name, such as `top_k=5` for `--top-k 5`.
    """

    def __init__(self, native: _native.Model) -> None:
        if not isinstance(native, _native.Model):
            raise TypeError("a model comes from `inkloom.train` or `inkloom.load`")
        self._native = native

    def generate(self, prompt: str = "", **options: Unpack[GenerateOptions]) -> list[Sample]:
        """Writes `n` samples at each temperature. They begin with `prompt`."""
        return list(starmap(Sample, self._write(prompt, options, is_reply=False, is_streamed=False).samples()))

    def reply(self, query: str, **options: Unpack[GenerateOptions]) -> list[Sample]:
        """Writes `n` answers to `query`, if the model learnt pairs or has a chat template."""
        return list(starmap(Sample, self._write(query, options, is_reply=True, is_streamed=False).samples()))

    def stream(self, prompt: str = "", **options: Unpack[GenerateOptions]) -> Iterator[str]:
        """Gives the text of one sample in pieces, as it is written. With constraints it may come as one piece."""
        return iter(self._write(prompt, options, is_reply=False, is_streamed=True).next_piece, None)

    def stream_reply(self, query: str, **options: Unpack[GenerateOptions]) -> Iterator[str]:
        """Gives the text of one answer in pieces, as `stream` does."""
        return iter(self._write(query, options, is_reply=True, is_streamed=True).next_piece, None)

    def _write(self, text: str, options: GenerateOptions, *, is_reply: bool, is_streamed: bool) -> _native.Writing:
        writing = _native.Writing(self._native, text, plain(options), is_reply=is_reply, is_streamed=is_streamed)
        _warn_of_unknown(writing.unknown, stacklevel=4)
        return writing

    def fill(self, text: str, **options: Unpack[FillOptions]) -> list[Sample]:
        """Replaces each `_` with a character that suits both sides, and gives the best `n` results."""
        samples, unknown = self._native.fill(text, plain(options))
        _warn_of_unknown(unknown)
        return list(starmap(Sample, samples))

    def next(
        self, prompt: str = "", *, plot: StrPath | None = None, force: bool = False, **options: Unpack[NextOptions]
    ) -> list[Distribution]:
        """The `top` likeliest tokens after `prompt`, at each temperature. `plot` names an SVG file to draw them in."""
        found = self._native.next(prompt, plot, force, plain(options))
        _warn_of_unknown(self._native.unknown_characters(prompt.replace("\t", "")))
        return [Distribution(each["temperature"], [NextToken(**token) for token in each["next"]]) for each in found]

    @overload
    def score(self, text: Scored, *, each: Literal[False] = False, **options: Unpack[ScoreOptions]) -> Score: ...

    @overload
    def score(self, text: StrPath, *, each: Literal[True], **options: Unpack[ScoreOptions]) -> list[ItemScore]: ...

    @overload
    def score(self, text: Rows, *, each: Literal[True], **options: Unpack[ScoreOptions]) -> list[ItemScore | None]: ...

    def score(
        self, text: Scored, *, each: bool = False, **options: Unpack[ScoreOptions]
    ) -> Score | list[ItemScore] | list[ItemScore | None]:
        """Measures how likely a text is.

        Args:
            text: A string, a `pathlib.Path` to read, or an iterable such as `train` takes as `lines` or `pairs`.
            each: Score every line or item by itself. An iterable gets one result for each of its rows, which is
                None for an empty or missing one. The first row of a chat gets no result.
            options: The flags of `inkloom score`.
        """
        layout = options["layout"] = options.get("layout") or (
            "lines" if each and self.layout == "text" else self.layout
        )
        if isinstance(text, str):
            source = _sources.text(text)
        elif isinstance(text, os.PathLike):
            source = _sources.files(text)
        else:
            source = _sources.lines_or_pairs(text, layout)
        if not each:
            return Score(**self._native.score(source, plain(options)))
        rows = self._native.score_each(source, plain(options))
        return [None if row is None else ItemScore(**row[2], query=row[0], text=row[1]) for row in rows]

    def tokenize(self, text: str) -> list[str]:
        """Cuts `text` into the model's tokens.

        A character that it never saw is a token by itself, and one that takes several tokens goes to the last of them.
        """
        return self._native.tokenize(text)

    def encode(self, text: str) -> list[int]:
        """The ids of the tokens of `text`: places in `vocabulary`, as an ONNX export takes them."""
        return self._native.encode(text)

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """Writes the model, and its fingerprints beside it. Only `force` replaces a file that is not a model."""
        self._native.save(path, force)

    def export(
        self, output: StrPath, *, format: Literal["onnx", "huggingface", "gguf"] | None = None, force: bool = False
    ) -> None:
        """Writes it for other programs, as `format` or the extension says. Only `force` replaces a file."""
        self._native.export(output, format, force)

    @cached_property
    def _card(self) -> dict[str, Any]:
        return self._native.card()

    @property
    def kind(self) -> ModelKind:
        """The network, as `train(model=...)` names it."""
        return cast(ModelKind, self._card["architecture"]["kind"])

    @property
    def layout(self) -> Layout:
        """How its training text was divided into items."""
        return cast(Layout, self._card["layout"])

    @property
    def vocabulary(self) -> list[str]:
        r"""The text of each token id. Special tokens have none, and part of a character is shown as `\xe6`."""
        return self._native.vocabulary()

    @property
    def labels(self) -> list[str]:
        """The values that `label=` can take."""
        return [label["name"] for label in self._card["labels"]]

    @property
    def parameters(self) -> int:
        """The number of weights."""
        return self._native.parameters()

    @property
    def history(self) -> list[CurvePoint]:
        """The loss curve of its training."""
        return [CurvePoint(**point) for point in self._card["history"]]

    @property
    def command(self) -> str:
        """The command line that repeats its training."""
        return str(self._card["command"])

    @property
    def finished(self) -> bool:
        """False if its training was interrupted."""
        return bool(self._card["finished"])

    @property
    def file(self) -> Path | None:
        """The file that `load` read it from, or that `train` wrote it to."""
        return self._native.file

    def __repr__(self) -> str:
        return f"<inkloom.Model: {self.kind} of {self.layout}, {self.parameters:,} parameters>"

    def __copy__(self) -> Model:
        return self

    def __deepcopy__(self, memo: object) -> Model:
        return self

    def __reduce__(self) -> tuple[Callable[[bytes], Model], tuple[bytes]]:
        return _from_bytes, (self._native.to_bytes(),)


def _from_bytes(contents: bytes) -> Model:
    """Pickles refer to this by name."""
    return Model(_native.Model.from_bytes(contents))


def _warn_of_unknown(characters: list[str], stacklevel: int = 3) -> None:
    if characters:
        named = ", ".join(map(repr, characters))
        warnings.warn(f"the model never saw {named}, and reads on without them", stacklevel=stacklevel)
