"""What training and a model give back. Losses are nats per character."""

from dataclasses import dataclass
from typing import Literal


@dataclass(slots=True)
class Sample:
    """One generated text, which is also its `str`."""

    text: str
    """With the prompt, as typed; for a reply, the answer alone."""
    tokens: int
    """Written after the prompt."""
    loss: float
    """The model's loss on those, at temperature 1."""
    finish: Literal["end", "length", "stop"]
    temperature: float
    seed: int
    """Repeats the call that gave this sample."""
    copied: float | None
    """For an item 0 or 1, and for prose the share inside long spans of the training text. None where unknown."""
    label: str | None

    def __str__(self) -> str:
        return self.text


@dataclass(slots=True)
class Score:
    """How likely a text is: the lower its loss, the likelier."""

    loss: float
    characters: int
    tokens: int
    perplexity: float
    """Per token."""
    unknown: int
    """The characters that the model never saw."""


@dataclass(slots=True)
class ItemScore(Score):
    """The score of one line, item or pair."""

    text: str
    query: str
    """Empty unless the model learnt pairs."""


@dataclass(slots=True)
class Item:
    """One document, line or answer that training would learn."""

    text: str
    query: str | None
    """The question, or the turn before."""
    label: str | None


@dataclass(slots=True)
class NextToken:
    """A token that may come next, or None for the end."""

    token: str | None
    probability: float
    bytes: list[int] | None = None
    """Only for a token that is not whole characters."""


@dataclass(slots=True)
class Distribution:
    """The likeliest next tokens at one temperature, best first."""

    temperature: float
    next: list[NextToken]


@dataclass(slots=True)
class CurvePoint:
    """A point of the loss curve."""

    step: int
    tokens: int
    """Predicted in training so far."""
    train_loss: float
    """The mean since the point before."""
    valid_loss: float | None


@dataclass(slots=True)
class Progress:
    """Where a training run stands."""

    steps: int
    tokens: int
    seconds: float
    done: float
    """The share of the run that is behind it."""
    loss: float
    """The recent training loss."""
    valid_loss: float | None
    """The held-out loss of the weights that would be kept."""
    backoffs: int
    """How often the run diverged, and went back to its last good weights at a lower rate."""
    finished: bool
