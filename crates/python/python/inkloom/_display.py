"""What training shows: a bar in a terminal or a notebook, and plain lines anywhere else."""

import contextlib
import shutil
import sys

from ._results import Progress

BAR_CELLS = 20
SECONDS_BETWEEN_LINES = 15


class Display:
    def __init__(self) -> None:
        # A notebook paints standard error red, and is no terminal although it obeys a carriage return.
        in_notebook = type(sys.stdout).__module__.startswith("ipykernel")
        self._file = sys.stdout if in_notebook else sys.stderr
        self._has_bar = in_notebook or (self._file is not None and self._file.isatty())
        self._columns = 120 if in_notebook else shutil.get_terminal_size().columns
        self._bar_width = 0
        self._reported = 0.0
        self._backoffs = 0

    def note(self, message: str) -> None:
        """Writes a line, with whatever a terminal would obey spelled out."""
        harmless = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in message)
        self.close()
        self._write(harmless + "\n")

    def update(self, progress: Progress) -> None:
        if progress.backoffs > self._backoffs:
            self._backoffs = progress.backoffs
            self.note("the loss diverged; going back to the last good weights, at a lower rate")
        held_out = "" if progress.valid_loss is None else f"  held out {progress.valid_loss:.3f}"
        done = 1.0 if progress.finished else progress.done
        status = f"{done:4.0%}  loss {progress.loss:.3f}{held_out}  {progress.steps:,} steps  {progress.seconds:.0f}s"
        if self._has_bar:
            line = f"{'━' * int(done * BAR_CELLS):{BAR_CELLS}} {status}"[: self._columns - 1]
            self._write(f"\r{line:{self._bar_width}}")
            self._bar_width = len(line)
        elif progress.finished or progress.seconds >= self._reported + SECONDS_BETWEEN_LINES:
            self._reported = progress.seconds
            self.note(status)

    def close(self) -> None:
        """Leaves the bar as it stands, and moves below it."""
        if self._bar_width:
            self._bar_width = 0
            self._write("\n")

    def _write(self, text: str) -> None:
        # Nobody reading it is no reason to lose the run.
        with contextlib.suppress(OSError):
            print(text, end="", file=self._file, flush=True)
