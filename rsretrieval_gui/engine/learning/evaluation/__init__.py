"""The protocols behind every quality figure. `docs/methods.md` defines them."""

from rsretrieval_gui.engine.learning.evaluation.protocols import Trial, evaluate
from rsretrieval_gui.engine.learning.evaluation.tally import Report

__all__ = ["Report", "Trial", "evaluate"]
