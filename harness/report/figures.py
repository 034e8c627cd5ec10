"""A table's ROC curves and intervals, drawn at their printed size with 8 pt text."""

import io
import math
import textwrap

from matplotlib import rc_context
from matplotlib.figure import Figure

from harness.metrics import metric_title
from harness.report.captions import distinction, full_label, label
from harness.scoring.leaderboard.table import Table
from harness.text import number, printable

_INCHES = {1: 3.15, 2: 4.75}  # no wider than the lines that the tables fit
_LINE_INCHES = 0.14
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")  # Okabe and Ito's
_DASHES = ("-", "--", "-.", ":")  # for print without colour


def figures(table: Table, columns: int, suffix: str) -> dict[str, bytes]:
    """By file name. Without scores there is no ROC curve."""
    # Journals refuse Type 3 fonts, and a dollar sign in a name is no formula.
    with rc_context({"font.size": 8, "pdf.fonttype": 42, "text.parse_math": False, "svg.hashsalt": "harness"}):
        drawn = {"intervals": _intervals(table, columns)}
        if any(one.roc for one in table.rows):
            drawn["roc"] = _roc(table, columns)
        found = {}
        for name, figure in drawn.items():
            undated = {"CreationDate" if suffix == "pdf" else "Date": None}
            figure.savefig(content := io.BytesIO(), format=suffix, metadata=undated)
            found[f"{name}.{suffix}"] = content.getvalue()
    return found


def _figure(columns: int, height: float) -> Figure:
    return Figure(figsize=(_INCHES[columns], height), layout="constrained")


def _wrapped(text: str, letters: int) -> str:
    return textwrap.fill(printable(text), letters)


def _roc(table: Table, columns: int) -> Figure:
    classes = list(dict.fromkeys(name for one in table.rows for name in one.roc))
    rows = [one for one in table.rows if one.roc]
    # The curves pool the seeds, so they give no area; the table's mean is named as such.
    mean = "mean AUC" if len(rows[0].row.seeds) > 1 or len(classes) > 1 else "AUC"
    names = [f"{full_label(one, table)}, {mean} {number(one.row.metrics['auc'].value)}" for one in rows]
    names = [_wrapped(name, 40 if columns == 1 else 66) for name in names]
    across = min(len(classes), columns + 1)
    down, side = math.ceil(len(classes) / across), min(_INCHES[columns] / across, _INCHES[1])
    figure = _figure(columns, down * (side + 0.1) + sum(name.count("\n") + 1.4 for name in names) * _LINE_INCHES)
    lines = {}
    for place, name in enumerate(classes, 1):
        axes = figure.add_subplot(down, across, place, aspect=1, xlabel="1 − specificity", ylabel="Sensitivity")
        axes.plot([0, 1], [0, 1], color="0.8", linewidth=0.6)
        for i, one in enumerate(rows):
            if curve := one.roc.get(name):
                colour, dashes = _COLOURS[i % len(_COLOURS)], _DASHES[i % len(_DASHES)]
                [lines[i]] = axes.plot(curve.x, curve.y, color=colour, linestyle=dashes, linewidth=1.1)
        axes.set_title(_wrapped(name, 18) if len(classes) > 1 else "", fontsize=8)
    figure.legend([lines[i] for i in range(len(rows))], names, loc="outside lower center", frameon=False)
    return figure


def _intervals(table: Table, columns: int) -> Figure:
    """One panel a metric, with the shortcut floor's interval as a band."""
    names = [
        "\n".join(_wrapped(text, 24) for text in (label(one), distinction(one, table)) if text) for one in table.rows
    ]
    across = min(len(table.metrics), columns)
    down, tallest = math.ceil(len(table.metrics) / across), max(name.count("\n") + 1.5 for name in names)
    figure = _figure(columns, down * (0.5 + len(names) * tallest * _LINE_INCHES) + 0.25)
    band = None
    for place, metric in enumerate(table.metrics):
        axes = figure.add_subplot(down, across, place + 1, xlabel=metric_title(metric, capital=True))
        for height, one in enumerate(row.row.metrics[metric] for row in table.rows):
            if one.value is not None and one.low is not None and one.high is not None:
                axes.plot([one.low, one.high], [height, height], color=_COLOURS[0], linewidth=1.1)
                axes.plot(one.value, height, "o", color=_COLOURS[0], markersize=3.5)
        floor = table.floor[metric] if table.floor else None
        if floor and floor.low is not None and floor.high is not None:
            band = axes.axvspan(floor.low, floor.high, color="0.9", zorder=0)
        axes.set_yticks(range(len(names)), [""] * len(names) if place % across else names)
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.locator_params("x", nbins=4)
    if band:
        figure.legend([band], ["Shortcut floor (95% interval)"], loc="outside lower center", frameon=False)
    return figure
