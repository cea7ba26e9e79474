"""The protocols behind every quality figure. `docs/methods.md` defines them."""

from rsretrieval_gui.engine.learning.evaluation.measures import Report
from rsretrieval_gui.engine.learning.evaluation.protocols import Trial, evaluate

__all__ = ["Report", "Trial", "evaluate"]
