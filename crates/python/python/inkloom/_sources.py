"""Paths, strings and iterables as the sources that the library reads."""

import os
from collections.abc import Iterable, Mapping
from numbers import Number
from typing import Any, TypeAlias

from ._options import Layout, StrPath, input_path
from ._results import Sample

Source: TypeAlias = dict[str, Any]
"""Has one key: `files`, `text`, or `items` for triples of a query, a text and a label."""


def files(inputs: StrPath | Iterable[StrPath]) -> Source:
    if hasattr(inputs, "ndim"):
        raise TypeError(f"a path was expected, not {type(inputs).__name__}; give a column of items as `lines`")
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return {"files": [input_path(path, "give the text itself as `text`, or items as `lines`") for path in paths]}


def text(content: object) -> Source:
    if not isinstance(content, str):
        raise TypeError(f"`text` must be a string, not {type(content).__name__}; an iterable goes in `lines`")
    return {"text": content}


def lines(values: Iterable[object], labels: Iterable[object] | None, layout: Layout | None) -> Source:
    texts = _texts(values, "`lines`")
    if layout not in ("pairs", "chat"):
        return _items([("", line) for line in texts], labels)
    if labels is not None:
        raise ValueError(f"lines that are read as {layout} cannot have `labels`; give `pairs` instead")
    return _items(_turns(texts) if layout == "chat" else [_sides(line) for line in texts], None)


def _turns(messages: list[str]) -> list[tuple[str, str]]:
    """Each message but the first, with the last one before it that is not empty."""
    turns, query = [], ""
    for message in messages:
        turns.append((query, message))
        query = message if message.strip() else query
    return turns[1:]


def _sides(line: str) -> tuple[str, str]:
    query, _, answer = line.strip().partition("\t")
    return query, "" if "\t" in answer else answer


def lines_or_pairs(values: Iterable[object], layout: Layout) -> Source:
    if layout not in ("pairs", "chat"):
        return lines(values, None, layout)
    if isinstance(values, Mapping) or hasattr(values, "itertuples"):
        return pairs(values, None, layout)
    values = list(values)
    return (lines if any(isinstance(value, str | Sample) for value in values) else pairs)(values, None, layout)


def pairs(values: Iterable[object], labels: Iterable[object] | None, layout: Layout | None) -> Source:
    if layout not in ("pairs", "chat"):
        raise ValueError(f"pairs cannot be read as {layout}; leave out `layout`")
    if isinstance(values, Mapping):
        values = values.items()
    elif hasattr(values, "itertuples"):  # Iterating a data frame would give its column names.
        values = values.itertuples(index=False)
    return _items([_pair(value) for value in values], labels)


def _items(items: list[tuple[str, str]], labels: Iterable[object] | None) -> Source:
    names = [None] * len(items) if labels is None else _texts(labels, "`labels`")
    if len(names) != len(items):
        raise ValueError(f"there are {len(items)} items and {len(names)} labels; give one label to each")
    return {"items": [(*item, name) for item, name in zip(items, names, strict=True)]}


def _pair(value: object) -> tuple[str, str]:
    parts = ["", ""] if _is_missing(value) else _texts(value, "each pair")
    if len(parts) != 2:
        raise ValueError(f"each pair must be a query and its answer, but one has {len(parts)} parts")
    return parts[0], parts[1]


def _texts(values: object, name: str) -> list[str]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable) or getattr(values, "ndim", 1) != 1:
        raise TypeError(f"{name} must be a list, a column or another iterable of strings, not {type(values).__name__}")
    return [value if isinstance(value, str) else _cell_text(value, name) for value in values]


def _is_missing(value: object) -> bool:
    """None, NaN, or one of pandas' marks for a gap."""
    is_nan = isinstance(value, Number) and value != value
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def _cell_text(value: object, name: str) -> str:
    """A missing value is empty, so that the reader skips and counts it."""
    if isinstance(value, Sample):
        return value.text
    if _is_missing(value):
        return ""
    if isinstance(value, Number):
        return str(value)
    raise TypeError(f"{name} must hold strings, not {type(value).__name__}")
