"""Training, with its progress and its answer to Ctrl-C."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from . import _native, _sources
from ._display import Display
from ._model import Model
from ._options import StrPath, TrainOptions, plain
from ._results import Progress

if TYPE_CHECKING:
    from typing_extensions import Unpack


def train(
    inputs: StrPath | Iterable[StrPath] | None = None,
    *,
    text: str | None = None,
    lines: Iterable[str] | None = None,
    pairs: Iterable[Iterable[str]] | None = None,
    labels: Iterable[object] | None = None,
    from_model: Model | StrPath | None = None,
    plot: StrPath | None = None,
    progress: bool | Callable[[Progress], object] = True,
    **options: Unpack[TrainOptions],
) -> Model:
    """Learns from one of `inputs`, `text`, `lines` and `pairs`.

    Ctrl-C stops the run and returns the best model so far, whose `finished` is false. A run that diverges for good
    raises a `RuntimeError` that has that model as `best`.

    Args:
        inputs: A file or a folder, or several.
        text: A string, read as a text file would be.
        lines: Items such as names, from any iterable. Empty and missing ones are skipped.
        pairs: Queries with their answers: an iterable of pairs, a dictionary, or a data frame of two columns.
        labels: One for each of `lines` or `pairs`, for `generate(label=...)` to ask for.
        from_model: A model to fine-tune, or its file, its folder or `hf:OWNER/NAME`. `pretrained=True` picks one.
        plot: An SVG file to draw the loss curves in.
        progress: False for silence, or a function to call with a `Progress` several times a second.
        options: The flags of `inkloom train`, such as `time=30`, `model="gru"` and `layout="lines"` (for `--as`).
            The model and its checkpoints are written only with `output`.
    """
    if sum(given is not None for given in (inputs, text, lines, pairs)) != 1:
        raise TypeError("give exactly one of a path, `text`, `lines` and `pairs`")
    if labels is not None and lines is None and pairs is None:
        raise TypeError("`labels` go with `lines` or `pairs`; for a table, name its `label_column`")

    source: _sources.Source
    if inputs is not None:
        source = _sources.files(inputs)
    elif text is not None:
        source = _sources.text(text)
    elif lines is not None:
        source = _sources.lines(lines, labels, options.get("layout"))
    elif pairs is not None:
        options["layout"] = options.get("layout") or "pairs"
        source = _sources.pairs(pairs, labels, options["layout"])
    parent, parent_file = (from_model._native, None) if isinstance(from_model, Model) else (None, from_model)
    training = _native.Training(source, parent, plot, plain({**options, "from_model": parent_file}))

    with contextlib.closing(training):
        if callable(progress):
            return _run(training, progress)
        return _run_on_display(training) if progress else _run(training, lambda _: None)


def _run(training: _native.Training, report: Callable[[Progress], object]) -> Model:
    with contextlib.suppress(KeyboardInterrupt):
        finished = False
        while not finished:
            progress = _advance(training)
            finished = progress.finished
            _pass_on_warnings(training)
            report(progress)
    model = Model(training.conclude())
    _pass_on_warnings(training)
    return model


def _advance(training: _native.Training) -> Progress:
    try:
        return Progress(**training.advance())
    except RuntimeError as error:
        if "best" in vars(error):
            vars(error)["best"] = Model(vars(error)["best"])
        raise


def _pass_on_warnings(training: _native.Training) -> None:
    for warning in training.take_warnings():
        warnings.warn(warning, RuntimeWarning, stacklevel=2)


def _run_on_display(training: _native.Training) -> Model:
    with contextlib.closing(Display()) as display:
        for note in [*training.notes, f"running {training.command}"]:
            display.note(note)
        model = _run(training, display.update)
        # An impatient second Ctrl-C must not cost the model.
        with contextlib.suppress(KeyboardInterrupt):
            notes, copied = training.summary(model._native)
            for note in notes:
                display.note(note)
            if copied is not None:
                display.note(f"about {copied:.0%} of what it writes is copied from the text")
        if not model.finished:
            display.note("interrupted; this is the best model so far")
        if model.file:
            display.note(f"saved {model.file}" + ("" if model.finished else "; `resume=True` goes on from here"))
    return model
