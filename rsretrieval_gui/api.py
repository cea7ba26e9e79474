"""The Python API. The window and the command line are thin layers over these names."""

from rsretrieval_gui.core.errors import ExistsError, RetrievalError, WeightsUnavailableError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.query import Basis, Method, Query, Scope
from rsretrieval_gui.core.shapes import Box, Patch, Tile
from rsretrieval_gui.core.steps import Progress, run
from rsretrieval_gui.core.work import Offset, TrainingPatch, Work
from rsretrieval_gui.engine.answers.audit import Audit
from rsretrieval_gui.engine.answers.class_layer import class_layers
from rsretrieval_gui.engine.answers.exports import export
from rsretrieval_gui.engine.answers.heatmaps import fwm_map, match_maps
from rsretrieval_gui.engine.answers.patch_columns import UnclearColumnError
from rsretrieval_gui.engine.answers.patch_files import read_patches, write_patches
from rsretrieval_gui.engine.answers.score_layer import score_layers
from rsretrieval_gui.engine.answers.sites import (
    find_sites,
    suggest_threshold,
    survey_sites,
    total_area,
)
from rsretrieval_gui.engine.choices import PRESETS
from rsretrieval_gui.engine.learning.evaluation import Trial, evaluate
from rsretrieval_gui.engine.learning.train import train_codes, train_features
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.engine.query.results import Hit, Results
from rsretrieval_gui.engine.sensors.difference import check_differences, class_vectors
from rsretrieval_gui.imagery import Scene, describe
from rsretrieval_gui.search.count import Count
from rsretrieval_gui.storage.folder import DamagedProjectError

__all__ = [
    "PRESETS",
    "Audit",
    "Basis",
    "Box",
    "Count",
    "DamagedProjectError",
    "ExistsError",
    "Hit",
    "Method",
    "Offset",
    "Patch",
    "Progress",
    "Project",
    "Query",
    "Results",
    "RetrievalError",
    "Scene",
    "Scope",
    "Tile",
    "Tiling",
    "TrainingPatch",
    "Trial",
    "UnclearColumnError",
    "WeightsUnavailableError",
    "Work",
    "check_differences",
    "class_layers",
    "class_vectors",
    "describe",
    "evaluate",
    "export",
    "find_sites",
    "fwm_map",
    "match_maps",
    "read_patches",
    "run",
    "score_layers",
    "suggest_threshold",
    "survey_sites",
    "total_area",
    "train_codes",
    "train_features",
    "write_patches",
]
