"""The extractor slot."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol, runtime_checkable

from rsretrieval_gui.core.arrays import Bytes, Floats
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.registry import Slot
from rsretrieval_gui.core.steps import Steps, run
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.guards import Guard, serialised


class Model(Protocol):
    """A loaded extractor. Pictures are (n, 3, row, col) uint8. Several threads call it at once."""

    def maps(self, blocks: Bytes) -> Floats:
        """(n, rows, cols, channels) cells of blocks that carry a halo, without the halo's cells."""

    def pooled(self, chips: Bytes) -> Floats:
        """(n, channels): the mean cell of pictures that have no surroundings."""


@runtime_checkable
class Explainable(Protocol):
    """A loaded extractor that can show which parts of a picture its feature rests on."""

    layers: tuple[str, ...]
    """The convolutional layers, in running order."""

    def fwm(self, pictures: Bytes, layer: str | None = None) -> Floats:
        """(n, rows, cols) feature weighted maps at `layer`, by default the last.

        Pictures are of a size that `chip_side` gives. A map spans its whole picture, at the
        layer's resolution. Its values are signed and have no common scale.
        """


class Extractor(Protocol):
    """Describes a kind of feature. Making one loads nothing, so a search can do without torch.

    A tile's vector is `vectors` of the mean of its cells. A subclass's `load`, and the model that
    it returns, get the protection of `features.guards` without asking for it.
    """

    fingerprint: str
    """Changes whenever the features would. Safe as a folder name."""
    channels: int
    cell: int
    """The side of a cell in pixels."""
    block: int
    """The side in cells of the blocks that a scene is cut into."""
    halo: int
    """The cells of context on each side of a block."""
    standardise: bool = False
    """Whether channels differ in unit, so that each is divided by its spread before a cosine."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "load" in vars(cls):
            cls.load = _guarded(cls.load)  # type: ignore[method-assign]

    def load(self, device: Device) -> Steps[Model]: ...

    def chip_side(self, size: int) -> int:
        """The side to which a chip of `size` pixels is resized."""
        return max(1, round(size / self.cell)) * self.cell

    def vectors(self, pooled: Floats) -> Floats:
        """(n, channels) means of cells, as the vectors that are compared."""
        return pooled


def _guarded(load: Callable[..., Steps[Model]]) -> Callable[..., Steps[Model]]:
    @wraps(load)
    def wrapped(self: Extractor, device: Device) -> Steps[Model]:
        model = yield from serialised(load(self, device), device)
        if device.precision != "float16" and not device.is_mps:
            return model
        guard = Guard(model, lambda: run(load(self, device)), device)
        if isinstance(model, Explainable):
            return _GuardedExplainable(guard, model.layers)
        return _GuardedModel(guard)

    return wrapped


class _GuardedModel:
    def __init__(self, guard: Guard[Any]) -> None:
        self._guard = guard

    def maps(self, blocks: Bytes) -> Floats:
        return self._guard.call(lambda model: model.maps(blocks))

    def pooled(self, chips: Bytes) -> Floats:
        return self._guard.call(lambda model: model.pooled(chips))


class _GuardedExplainable(_GuardedModel):
    def __init__(self, guard: Guard[Any], layers: tuple[str, ...]) -> None:
        super().__init__(guard)
        self.layers = layers

    def fwm(self, pictures: Bytes, layer: str | None = None) -> Floats:
        return self._guard.call(lambda model: model.fwm(pictures, layer))


EXTRACTORS = Slot[Callable[[Tiling], Extractor]]("extractors")
DEFAULT_EXTRACTOR = "mobilenet"
