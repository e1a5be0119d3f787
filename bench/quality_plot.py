"""Draws the table that quality.py prints.

python bench/quality_plot.py docs/quality.svg < docs/performance.md
"""

import re
import sys
from collections import defaultdict

import matplotlib.pyplot as plt

ROW = re.compile(r"\| (\S+) \| (inkloom|PyTorch) \| ([\d.]+) \| ([\d.]+) \|$", re.MULTILINE)
COLOURS = {"inkloom": "#2f6fb5", "PyTorch": "#d96b1f"}


def main() -> None:
    curves: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    for text, program, seconds, loss in ROW.findall(sys.stdin.read()):
        curves[text][program].append((float(seconds), float(loss)))

    plt.rcParams.update({"svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False})
    figure, (panels,) = plt.subplots(1, len(curves), figsize=(3 * len(curves), 3), layout="constrained", squeeze=False)
    for panel, (text, programs) in zip(panels, curves.items(), strict=True):
        for program, points in programs.items():
            panel.semilogx(*zip(*sorted(points), strict=True), "o-", color=COLOURS[program], label=program)
        panel.set(title=text, xlabel="seconds", xlim=(10, 450))
        panel.set_xticks([15, 30, 60, 180, 360], ["15", "30", "60", "180", "360"])
        panel.minorticks_off()
    panels[0].set_ylabel("held-out nats per character")
    panels[0].legend(frameon=False)
    figure.savefig(sys.argv[1], metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
