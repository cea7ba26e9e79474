"""Everything that a plugin may import. The rest of the package can change without notice."""

from rsretrieval_gui.codes.encoder import Encoder, Examples, in_batches, sample
from rsretrieval_gui.codes.network import Network, forward, projection
from rsretrieval_gui.codes.pairwise import Pairwise
from rsretrieval_gui.codes.projections import principal_axes, signs
from rsretrieval_gui.codes.trainer import train
from rsretrieval_gui.core.arrays import Arrays, Bools, Bytes, Floats, Ints, unit
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import Progress, Steps, run
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.extractor import Explainable, Extractor, Model
from rsretrieval_gui.features.tilewise import Describer, Tilewise
from rsretrieval_gui.features.trainable import Pictures, Trainable, digest
from rsretrieval_gui.search.feedback import Evidence, Feedback, Scorer
from rsretrieval_gui.search.transfer import Bridge, Crossing, NoTransferError

__all__ = [
    "Arrays",
    "Bools",
    "Bridge",
    "Bytes",
    "Crossing",
    "Describer",
    "Device",
    "Encoder",
    "Evidence",
    "Examples",
    "Explainable",
    "Extractor",
    "Feedback",
    "Floats",
    "Ints",
    "Model",
    "Network",
    "NoTransferError",
    "Pairwise",
    "Pictures",
    "Progress",
    "RetrievalError",
    "Scorer",
    "Steps",
    "Tilewise",
    "Tiling",
    "Trainable",
    "digest",
    "forward",
    "in_batches",
    "principal_axes",
    "projection",
    "run",
    "sample",
    "signs",
    "train",
    "unit",
]
