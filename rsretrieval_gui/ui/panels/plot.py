"""The look of the panels' plots."""

import pyqtgraph as pg

GREY = "#7d8590"


def plot(along: str) -> pg.PlotWidget:
    """A plot that can't be panned, in a grey that reads on both themes."""
    made = pg.PlotWidget(background=None, enableMenu=False)
    made.setMouseEnabled(False, False)
    made.hideButtons()
    made.getPlotItem().layout.setContentsMargins(1, 8, 8, 1)  # For the labels at the axes' ends.
    for side in ("left", "bottom"):
        made.getAxis(side).setPen(GREY)
        made.getAxis(side).setTextPen(GREY)
    if along:
        made.setLabel("bottom", along)
        made.getAxis("bottom").enableAutoSIPrefix(False)
    return made
