"""The device and an extractor's model, each set up when it is first needed."""

from collections.abc import Callable

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.features.device import Device, choose_device
from rsretrieval_gui.features.extractor import Extractor, Model


class LazyDevice:
    """Chooses the device at the first call. That loads torch, which most searches do without."""

    def __init__(self, name: str | None = None) -> None:
        self._name = name
        self.chosen: Device | None = None

    def __call__(self) -> Device:
        if self.chosen is None:
            self.chosen = choose_device(self._name)
        return self.chosen


class LazyModel:
    def __init__(self, extractor: Extractor, device: Callable[[], Device]) -> None:
        self.extractor, self.device = extractor, device
        self._model: Model | None = None
        self._loading = False

    def load(self) -> Steps[Model]:
        if self._model is None:
            if self._loading:  # By a job that this one has overtaken.
                raise RetrievalError("The network is still being loaded.")
            self._loading = True
            try:
                self._model = yield from self.extractor.load(self.device())
            finally:
                self._loading = False
        return self._model
