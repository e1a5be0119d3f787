"""Seeing what would be learnt."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from . import _native, _sources
from ._options import ReadOptions, StrPath, plain
from ._results import Item

if TYPE_CHECKING:
    from typing_extensions import Unpack


def read(inputs: StrPath | Iterable[StrPath], **options: Unpack[ReadOptions]) -> list[Item]:
    """What `train` would learn from a file or a folder, or several.

    Args:
        options: The flags of `inkloom read`, such as `speaker="Mira"` and `column="poem.text"`.
    """
    return [Item(*fields) for fields in _native.read(_sources.files(inputs), plain(options))]
