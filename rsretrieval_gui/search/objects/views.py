"""One example, turned and resized, with the box that fits it in each view."""

from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from rsretrieval_gui.core.arrays import Bytes, Floats

ZOOMS = 0.5, 0.7, 1, 1.4, 2
TURNS = 6
"""At each zoom. No two views have the same angle, and every other one is mirrored."""
SHAPE_PIXELS = 32
"""The side to which the example's box is resampled, to see which way the thing lies in it."""


def _transforms() -> Floats:
    steps, zooms = np.meshgrid(np.arange(TURNS), np.arange(len(ZOOMS)))
    angles = 2 * np.pi * (steps + zooms / len(ZOOMS)).ravel() / TURNS
    cos, sin, mirror = np.cos(angles), np.sin(angles), 1 - 2 * (steps.ravel() % 2)
    turns = np.moveaxis(np.array([[cos * mirror, -sin], [sin * mirror, cos]]), 2, 0)
    return turns * np.take(ZOOMS, zooms.ravel())[:, None, None]


TRANSFORMS = _transforms()
"""(views, 2, 2): from positions round the example's centre to those round a view's."""


class Ellipse(NamedTuple):
    """The thing's rough outline, which touches all four sides of its box."""

    width: float
    height: float
    slant: float
    """0 if it is upright, and towards 1 or -1 the more it lies along a diagonal of the box."""

    @classmethod
    def fit(cls, picture: Bytes, width: float, height: float) -> Self:
        """To the thing whose box, of this size in pixels, is in the middle of a picture.

        The thing is taken to be those pixels of the box whose colours are commoner in its middle
        than around it. The slant is the correlation of their columns with their rows.
        """
        side = SHAPE_PIXELS * 3 // 2
        stretch = np.diag([2 * SHAPE_PIXELS / width, 2 * SHAPE_PIXELS / height])
        finer = warped(picture, stretch[None], 2 * side)[0].astype(np.float32)
        colours = finer.reshape(3, side, 2, side, 2).mean((2, 4)).reshape(3, -1).T
        colours = (colours - colours.mean(0)) / np.sqrt(0.25 * colours.var(0).sum() + 2)
        axis = (np.arange(side) + 0.5 - side / 2) / (SHAPE_PIXELS / 2)
        places = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
        inside, squares = np.abs(places).max(1) < 1, np.square(colours).sum(1)
        alike = np.exp(2 * colours[inside] @ colours.T - squares - squares[inside, None])
        middle = np.exp(-3 * np.square(places).sum(1)) * inside
        own, other = alike @ middle / middle.sum(), alike @ ~inside / (~inside).sum()
        weights = ((own - other) / (own + other + 1e-9)).clip(0) ** 2 + 1e-3
        (across, both), (_, down) = (places[inside].T * weights) @ places[inside]
        return cls(width, height, float(np.clip(1.15 * both / np.sqrt(across * down), -0.9, 0.9)))

    def extents(self, transforms: Floats) -> Floats:
        """(n, 2): the width and height of its box after each of (n, 2, 2) transforms."""
        both = self.slant * self.width * self.height
        moments = np.array([[self.width**2, both], [both, self.height**2]])
        return np.sqrt(np.einsum("nij,jk,nik->ni", transforms, moments, transforms))


def warped(picture: Bytes, transforms: Floats, side: int) -> Bytes:
    """(n, 3, side, side): the middle of a (3, rows, cols) picture under each transform."""
    image = Image.fromarray(picture.transpose(1, 2, 0))
    views = []
    for transform in transforms:
        reduction = max(1, int(1 / np.abs(transform).sum(1).max() + 0.6))  # Against aliasing.
        back = np.linalg.inv(transform) / reduction
        start = np.divide(image.size, 2 * reduction) - back.sum(1) * side / 2
        affine = np.column_stack([back, start]).ravel().tolist()
        view = image.reduce(reduction).transform(
            (side, side), Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR
        )
        views.append(np.asarray(view).transpose(2, 0, 1))
    return np.stack(views)
