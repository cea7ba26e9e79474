"""Pretrained weights: fetched once from the Hugging Face hub, or taken from the user's folder."""

import errno
import hashlib
import io
import shutil
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple, TypeVar

from rsretrieval_gui.core.errors import WeightsUnavailableError
from rsretrieval_gui.core.files import writing
from rsretrieval_gui.core.steps import Progress, Steps

T = TypeVar("T")

FILE_NAME = "model.safetensors"
BUGS = TypeError, AttributeError, NameError
"""Never the network's fault. Its own errors have no common base, and vary by transport."""
DISK_ERRORS = errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS


class Weights(NamedTuple):
    """One timm checkpoint. The checksum ties an index to the very weights that made it."""

    name: str
    revision: str
    """The commit on the hub, so that a later upload changes nothing."""
    sha256: str

    @property
    def page(self) -> str:
        return f"https://huggingface.co/timm/{self.name}"

    @property
    def _own_copy(self) -> Path:
        from platformdirs import user_data_path

        return (
            user_data_path("rsretrieval", appauthor=False) / "weights" / f"{self.name}.safetensors"
        )

    def _matches(self, path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256

    def find(self) -> Path | None:
        """The file on this machine, if any. Never touches the network."""
        if self._matches(self._own_copy):
            return self._own_copy
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(f"timm/{self.name}", FILE_NAME, revision=self.revision)
        return Path(cached) if isinstance(cached, str) and self._matches(Path(cached)) else None

    def take_from(self, folder: Path) -> bool:
        """Copy the weights out of `folder`, so that every later run finds them, if it has them."""
        if source := next(filter(self._matches, folder.rglob("*.safetensors")), None):
            with writing(self._own_copy, parents=True) as draft:
                shutil.copyfile(source, draft)
        return source is not None

    def fetch(self) -> Steps[Path]:
        """The file, downloaded if it is not here yet."""
        if path := self.find():
            return path
        try:
            path = yield from _download(self)
        except BUGS:
            raise
        except Exception as error:  # The hub's client raises its own errors and its transport's.
            cause = "the Hugging Face hub could not be reached"
            if isinstance(error, OSError) and error.errno in DISK_ERRORS:
                cause = f"the hub's cache folder can't take them ({error.strerror})"
            raise self._unavailable(cause) from error
        if not self._matches(path):
            raise self._unavailable("the file on the hub is not the one that this release uses")
        return path

    def _unavailable(self, cause: str) -> WeightsUnavailableError:
        return WeightsUnavailableError(
            f"The weights of {self.name} are not on this machine, and {cause}. Choose a folder "
            f"that holds {FILE_NAME} from {self.page}, or use the Gabor features, which need no "
            "weights."
        )


def _download(weights: Weights) -> Steps[Path]:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    bars: list[Any] = []

    class SilentBar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(
                total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO()
            )
            bars.append(self)

    def received() -> tuple[float, float]:
        return (bars[-1].n, bars[-1].total or 0) if bars else (0, 0)

    download = partial(
        hf_hub_download,
        f"timm/{weights.name}",
        FILE_NAME,
        revision=weights.revision,
        force_download=True,  # Or a damaged file in the hub's cache would be handed back for ever.
        tqdm_class=SilentBar,
    )
    return Path((yield from _in_background(download, received)))


def alexnet_weights() -> Steps[dict[str, Any]]:
    """AlexNet's state dict, from torchvision's cache or else its server. timm has no AlexNet."""
    from torchvision.models import AlexNet_Weights

    source = AlexNet_Weights.IMAGENET1K_V1
    load = partial(source.get_state_dict, progress=False, check_hash=True, weights_only=True)
    try:
        return (yield from _in_background(load, lambda: (0, 0)))
    except BUGS:
        raise
    except Exception as error:  # From the transport, the checksum or the reader.
        from torch import hub

        raise WeightsUnavailableError(
            f"The weights of AlexNet could not be downloaded or read. Put {source.url} in "
            f"{Path(hub.get_dir(), 'checkpoints')}, choose another trunk, or train from scratch."
        ) from error


def _in_background(
    download: Callable[[], T], received: Callable[[], tuple[float, float]]
) -> Steps[T]:
    def work() -> None:
        try:
            future.set_result(download())
        except Exception as error:
            future.set_exception(error)

    future: Future[T] = Future()
    Thread(target=work, daemon=True).start()  # A daemon, so that a hung download can be left.
    while not wait([future], timeout=0.1).done:
        yield Progress("Downloading the network's weights", *received())
    return future.result()
