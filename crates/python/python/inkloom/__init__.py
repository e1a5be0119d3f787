"""Train a small neural text generator on your own text, and write more of it.

Begin with `train` or `load`, which give a `Model`.
"""

from ._model import Model, load
from ._native import VERSION as __version__
from ._reading import read
from ._results import CurvePoint, Distribution, Item, ItemScore, NextToken, Progress, Sample, Score
from ._training import train

__all__ = [
    "CurvePoint",
    "Distribution",
    "Item",
    "ItemScore",
    "Model",
    "NextToken",
    "Progress",
    "Sample",
    "Score",
    "__version__",
    "load",
    "read",
    "train",
]
