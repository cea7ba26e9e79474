"""Evaluation reports as a figure."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.files import writing
from rsretrieval_gui.engine.learning.evaluation.measures import Report
from rsretrieval_gui.engine.learning.evaluation.object_measures import STRUCK_OUT

SWEEPS = {"bits": "code length", "train_share": "training share"}


def label_of(report: Report, leaving_out: str = "") -> str:
    parts = {
        "features": "{}" if "codes" not in report else "",
        "codes": "{}",
        "bits": "{}",
        "train_share": "from {:.0%}",
    }
    words = (
        form.format(report[k]) for k, form in parts.items() if k in report and k != leaving_out
    )
    return " ".join(filter(None, words))


def figures(reports: Sequence[Report]) -> list[tuple[str, str, str]]:
    """Each method's name, mAP and precision at 10, then those of the search without codes."""
    rows = {label_of(report): report for report in reports}
    for report in reports:
        if control := report.get("controls", {}).get("features"):
            share = {key: report[key] for key in report.keys() & {"train_share"}}
            rows[label_of({"codes": "no codes", **share})] = control
    return [(name, f"{r['map']:.3f}", f"{r['precision_at_10']:.3f}") for name, r in rows.items()]


def draw(figure: Figure, reports: Sequence[Report]) -> None:
    """The curves of every report, the confusion of the best, and mAP against what was varied."""
    figure.clear()
    figure.set_layout_engine("constrained")
    if "per_class" in reports[0]:
        _objects(*figure.subplots(1, 2), report=reports[0])
        return
    if "precision_at" not in reports[0]:
        _recalls(figure.subplots(), reports[0])
        return
    varied = [key for key in SWEEPS if len({r[key] for r in reports if key in r}) > 1]
    curves, cuts, confusion, *sweeps = figure.subplots(1, 3 + len(varied))
    for report in reports:
        name = f"{label_of(report)} ({report['map']:.3f})"
        curves.plot(report["recall"], report["precision"], label=name)
        cuts.plot(
            list(map(int, report["precision_at"])), list(report["precision_at"].values()), ".-"
        )
    curves.set(xlabel="recall", ylabel="precision", ylim=(0, 1.02))
    curves.legend(title="mAP", fontsize="x-small", title_fontsize="x-small", loc="lower left")
    cuts.set(xlabel="k", ylabel="precision at k", xscale="log", ylim=(0, 1.02))
    _confusion(confusion, max(reports, key=lambda report: report["map"]))
    for axes, key in zip(sweeps, varied, strict=True):
        lines = defaultdict(list)
        for report in reports:
            if key in report:
                lines[label_of(report, key)].append((report[key], report["map"]))
        for name, points in lines.items():
            axes.plot(*zip(*sorted(points), strict=True), "o-", label=name)
        axes.set(xlabel=SWEEPS[key], ylabel="mAP")
        axes.legend(fontsize="x-small")


def check_plot(path: Path) -> None:
    if path.suffix[1:].lower() not in Figure().canvas.get_supported_filetypes():
        raise RetrievalError(
            f"{path} is not a kind of picture that can be drawn. Use .png or .pdf."
        )


def save_plot(path: Path, reports: Sequence[Report]) -> None:
    check_plot(path)
    figure = Figure(dpi=120)
    draw(figure, reports)
    figure.set_size_inches(4.6 * len(figure.axes), 4.4)
    with writing(path) as draft:
        figure.savefig(draft)


def _confusion(axes: Axes, report: Report) -> None:
    counts = np.array(report["confusion"])
    axes.imshow(counts / counts.sum(1, keepdims=True).clip(1), vmin=0, vmax=1, cmap="Blues")
    # Class names are the user's text: a dollar sign in one must not start a formula.
    text: dict[str, Any] = {
        "fontsize": "xx-small" if len(counts) > 8 else "x-small",
        "parse_math": False,
    }
    axes.set_xticks(range(len(counts)), report["classes"], rotation=90, **text)
    axes.set_yticks(range(len(counts)), report["classes"], **text)
    axes.set_title(label_of(report), fontsize="small", parse_math=False)
    axes.set(xlabel="class of the first hit", ylabel="class of the query")


def _objects(curves: Axes, classes: Axes, *, report: Report) -> None:
    stages = {"one example": "", STRUCK_OUT: "_control", "after the marks": "_marked"}
    places = np.arange(len(per_class := report["per_class"]))
    for number, (name, suffix) in enumerate(stages.items()):
        label = f"{name} ({report[f'map{suffix}']:.3f})"
        curves.plot(report["recall"], report[f"precision{suffix}"], label=label)
        lengths = [row[f"map{suffix}"] for row in per_class.values()]
        classes.barh(places + (number - 1) * 0.27, lengths, 0.27)
    curves.set(xlabel="recall", ylabel="precision", ylim=(0, 1.02))
    curves.legend(title="mAP", fontsize="x-small", title_fontsize="x-small")
    classes.set_yticks(places, list(per_class), fontsize="x-small", parse_math=False)
    classes.set(xlabel="average precision", xlim=(0, 1), ylim=(len(places) - 0.4, -0.6))


def _recalls(axes: Axes, report: Report) -> None:
    bars = {"transfer": report, **report["controls"]}
    axes.bar(list(bars), [bar["recall_at_10"] for bar in bars.values()])
    axes.set(ylabel=f"own place in the best 10 of {report['candidates']}", ylim=(0, 1))
