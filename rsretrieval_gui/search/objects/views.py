"""One example, turned and resized, with the box that fits it in each view."""

from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from rsretrieval_gui.core.arrays import Floats

VERSION = 1
"""Raise it when the views change, since their cells are kept in projects."""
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
    def fit(cls, picture: Image.Image, width: float, height: float) -> Self:
        """To the thing whose box, of this size in pixels, is in the middle of a picture.

        The thing is taken to be those pixels of the box whose colours are commoner in its middle
        than around it. The slant is the correlation of their columns with their rows.
        """
        side = SHAPE_PIXELS * 3 // 2
        stretch = np.diag([2 * SHAPE_PIXELS / width, 2 * SHAPE_PIXELS / height])
        colours = np.asarray(_warped(picture, stretch, 2 * side).reduce(2), "f4").reshape(-1, 3)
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


def view(picture: Image.Image, number: int, side: int) -> Image.Image:
    """The middle of a picture under one of `TRANSFORMS`.

    Each view has a brightness, a saturation and a sharpness of its own, as other scenes will.
    """
    random, seen = np.random.default_rng(number), _warped(picture, TRANSFORMS[number], side)
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.45))
    seen = ImageEnhance.Color(seen.point(3 * curve.round().tolist())).enhance(
        random.uniform(0, 1.3)
    )
    sharpness = random.choice([0, 1, 1, 2.5])
    return Image.blend(seen.filter(ImageFilter.GaussianBlur(2)), seen, sharpness)


def _warped(picture: Image.Image, transform: Floats, side: int) -> Image.Image:
    reduction = max(1, int(1 / np.linalg.norm(transform, axis=1).max() + 0.3))  # Against aliasing.
    back = np.linalg.inv(transform) / reduction
    start = np.divide(picture.size, 2 * reduction) - back.sum(1) * side / 2
    affine = np.column_stack([back, start]).ravel().tolist()
    return picture.reduce(reduction).transform(
        (side, side), Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR
    )
