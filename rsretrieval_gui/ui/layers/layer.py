"""What all the layers of the map have in common."""

from typing import Generic, TypeVar

from PySide6.QtCore import QObject, Signal

from rsretrieval_gui.ui.layers.frame import Frame

T = TypeVar("T")


class Observable(QObject):
    changed = Signal()


class Observed(Generic[T]):
    """An attribute that emits its owner's `changed` when it is set. Replace it, never mutate it."""

    def __init__(self, default: T) -> None:
        self._default = default

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, owner: Observable, _: type) -> T:
        return vars(owner).get(self._name, self._default) if owner is not None else self._default

    def __set__(self, owner: Observable, value: T) -> None:
        vars(owner)[self._name] = value
        owner.changed.emit()


class Layer(Observable):
    """One thing that the map shows. The same layer paints in each pane, on that pane's scene."""

    visible = Observed(True)
    opacity = Observed(1.0)

    def paint(self, frame: Frame) -> None:
        """The frame's painter comes set to screen pixels, and to this layer's opacity."""
        raise NotImplementedError

    def paint_legend(self, frame: Frame) -> None:
        """Say what the colours mean, if they need it. This is painted over all the layers."""
