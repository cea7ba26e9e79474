"""How a camera and a side-looking radar see the drawn ground."""

import numpy as np
from numpy.random import Generator

from rsretrieval_gui.core.arrays import Bytes, Floats
from rsretrieval_gui.sample.textures import Textures

HALO = 20
"""Pixels this near the edge of a rendered block are wrong: a shadow may come from beyond it."""
SUN = complex(-0.6, -0.8)
"""Towards the sun. From the upper left, relief reads as relief and not as hollows."""
SUN_SLOPE = 1.25
"""Metres that a ray of sun falls in a pixel."""
RADAR_SLOPE = 1.2
"""The same for the radar's beam, which comes from the west."""
LOOKS = 3
NOISE_FLOOR = 10**-2.7


def _colour(red: float, green: float, blue: float) -> Floats:
    return np.array([red, green, blue], np.float32)[:, None, None]


class Landscape:
    """The planes of `drawing.rasterise`, with trees grown on them."""

    def __init__(self, surfaces: Floats, textures: Textures) -> None:
        self.textures = textures
        self.colour = surfaces[:3]
        self.backscatter, self.built, self.mottle, trees, self.ripple = surfaces[3:]
        across, down, radius, luck, self.hue = textures.crowns
        # The ground at the trunk decides, so that a wood's edge is made of whole crowns.
        trunk = np.arange(trees.size).reshape(trees.shape) - (
            down * trees.shape[1] + across
        ).astype(int)
        grows = trees.take(trunk, mode="clip") * (1.15 + 0.12 * textures.patches) > luck
        self.crown = (grows & (radius > 0)).astype(np.float32)
        """1 under a tree's crown, else 0."""
        self.slope = (across + 1j * down) / (radius + 1e-3)
        """Which way a crown's surface faces: 0 at its top, of length 1 at its rim."""
        dome = 1.5 + 3 * luck + radius * (2.1 - 1.1 * abs(self.slope) ** 2)
        self.height = np.maximum(self.built, self.crown * dome)
        self.hillside = np.tanh(_slope(textures.hills, 1 + 1j) * 22) * 0.3 * (trees > 0.95)
        """How much more light the forest's hills catch than level ground."""


def photograph(land: Landscape) -> Bytes:
    """(3, row, col)."""
    grain, patches, hills, waves, _ = land.textures
    ground = land.colour * (1 + land.mottle * (patches * _colour(0.09, 0.07, 0.08) + 0.055 * grain))
    ground += land.ripple * (waves * (2 + 0.7 * hills) + hills * _colour(1.6, 2.6, 1.8))

    conifer = (0.5 + 0.2 * patches + 0.12 * hills + 0.8 * (land.hue - 0.5)).clip(0, 1)
    leaves = _colour(82, 98, 58) + conifer * _colour(-34, -28, -8)
    leaves *= 1 + 0.3 * (land.slope / SUN).real + 0.08 * grain
    colour = ground + land.crown * (leaves - ground)

    shade = _shadow(land.height, SUN, SUN_SLOPE) * (1 - 0.25 * land.crown)
    colour *= (1 + land.hillside) * (1 - shade * _colour(0.64, 0.59, 0.49))
    hazy = _blur(colour, 0.1) * 0.98 + _colour(6, 7, 9) + grain
    return hazy.clip(1, 255).astype(np.uint8)


def echo(land: Landscape) -> Floats:
    """(row, col) mean radar power, before speckle."""
    grain, patches, hills, waves, _ = land.textures
    ground = land.backscatter + land.mottle * (0.8 * patches + 0.6 * grain)
    ground += land.ripple * (0.7 * waves + hills)
    leaves = -10.5 - 4 * land.slope.real + 2 * (land.hue - 0.5)
    decibels = ground + land.crown * (leaves - ground) + 11 * land.hillside
    power = np.exp(decibels * 0.2303) * (1 - 0.97 * _shadow(land.height, -1, RADAR_SLOPE))

    # A wall and the ground before it make a corner reflector, strongest when square to the beam.
    facing, sideways = _slope(land.built, 1).clip(0), _slope(land.built, 1j)
    square = facing**2 / (facing**2 + sideways**2 + 0.1)
    walls = facing * (0.2 + 1.2 * square**3) * np.exp(1.2 * grain)
    power += walls * (1 - land.mottle) ** 2 * (1 - land.crown)
    return _blur(power, 0.17) + NOISE_FLOOR


def speckle(power: Floats, rng: Generator) -> Floats:
    """The mean of LOOKS independent looks at each pixel, which is gamma-distributed."""
    return power * rng.standard_gamma(LOOKS, power.shape, np.float32) / LOOKS


def _moved(plane: Floats, offset: complex) -> Floats:
    """The value at `offset` from each pixel."""
    return np.roll(plane, (-round(offset.imag), -round(offset.real)), (-2, -1))


def _slope(plane: Floats, step: complex) -> Floats:
    return (_moved(plane, step) - _moved(plane, -step)) / 2


def _shadow(height: Floats, towards: complex, slope: float) -> Floats:
    """From 0 where a ray from `towards` reaches the surface, to 1 where it is well blocked."""
    horizon = height.copy()
    for distance in range(1, 11):
        np.maximum(horizon, _moved(height, towards * distance) - slope * distance, out=horizon)
    return ((horizon - height) / slope).clip(0, 1)


def _blur(image: Floats, spill: float) -> Floats:
    """An instrument's point spread: each pixel spills this share to each side, along both axes."""
    for step in (1, 1j):
        image = (1 - 2 * spill) * image + spill * (_moved(image, step) + _moved(image, -step))
    return image
