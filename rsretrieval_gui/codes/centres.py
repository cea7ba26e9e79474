"""Our supervised hash: one code for each class, and codes between them for tiles in doubt."""

import numpy as np

from rsretrieval_gui.codes import kernel_ridge
from rsretrieval_gui.codes.encoder import Encoder, Examples, in_batches, sample
from rsretrieval_gui.codes.network import forward, projection
from rsretrieval_gui.codes.projections import iterative_quantisation, signs
from rsretrieval_gui.core.arrays import Arrays, Floats
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.features.device import Device

_MOST_TILES = 8192  # For the label-free part.
_TEMPERATURE = 0.1  # Of the softmax over class scores, which lie near 0 to 1.
_MARGIN = 0.4  # The share of their bits in which two centres should differ.


class Centres(Encoder, frozen=True, kw_only=True):
    """The sign of a blend of class centres and a label-free code, weighed by a classifier.

    A sure member of a class gets its centre. A tile between two classes gets bits of both, so its
    second guess ranks second. A tile like no class keeps the label-free code, and so still finds
    its own look-alikes.
    """

    title = "Class centres"
    supervised = True

    def __post_init__(self) -> None:
        self.require("bits", 8, 512)

    def fit(self, examples: Examples, device: Device) -> Steps[Arrays]:
        classes = examples.classes()
        tiles = sample(examples.all_vectors(), _MOST_TILES)
        weights = yield from iterative_quantisation(tiles, max(16, self.bits // 3), self.bits)
        label_free = projection(weights, tiles.mean(axis=0))
        classifier = yield from kernel_ridge.fit(examples, device)

        # Each centre starts at its class's label-free code, so that the members which the
        # classifier misses stay near it.
        means = np.array([examples.vectors[classes == c].mean(axis=0) for c in np.unique(classes)])
        centres = spread(signs(forward(label_free, means)), _MARGIN * self.bits)
        # With unequal strengths, bits pass from one centre to another one by one, not all at once.
        strengths = np.random.default_rng(0).lognormal(0, 0.5, centres.shape)
        # The score under which a tile is of no class. Without unlabelled tiles there is no sign
        # that other things exist, so a score a little over chance is enough.
        threshold = 0.4 if len(examples.unlabelled) else 0.15 + 1 / len(centres)
        return {
            **classifier,
            **label_free,
            "centres": (centres * strengths).astype(np.float32),
            "threshold": np.array([threshold], np.float32),
        }

    def encode(self, learned: Arrays, vectors: Floats) -> Floats:
        def blend(batch: Floats) -> Floats:
            scores = kernel_ridge.scores(learned, batch)
            odds = np.exp((scores - learned["threshold"]) / _TEMPERATURE)
            values = odds @ learned["centres"] + batch @ learned["weights0"] + learned["bias0"]
            return values / (odds.sum(axis=1, keepdims=True) + 1)

        return in_batches(blend, vectors)


def spread(centres: Floats, margin: float) -> Floats:
    """(classes, bits) signs, flipped one at a time while that parts pairs nearer than `margin`.

    Unlike the rows of a Hadamard matrix, there may be any number of them, and of bits.
    """

    def crowding(distances: Floats) -> Floats:
        return (np.maximum(margin - distances, 0, dtype=np.float64) ** 4).sum(axis=0)

    centres = centres.copy()
    moved = True
    while moved:
        moved = False
        for number, centre in enumerate(centres):
            agreement = np.delete(centres, number, axis=0) * centre
            distances = (agreement < 0).sum(axis=1)
            after_flip = crowding(distances[:, None] + agreement)
            if after_flip.min() < crowding(distances) * (1 - 1e-9):
                centre[after_flip.argmin()] *= -1
                moved = True
    return centres
