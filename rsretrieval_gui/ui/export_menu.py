"""The Export menu."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QWidget

from rsretrieval_gui.core.errors import ExistsError
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.engine.answers.exports import FORMATS, export
from rsretrieval_gui.engine.jobs import Job
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.export.geopackage import is_geopackage
from rsretrieval_gui.ui.dialogs import confirm, pick_target, pick_target_folder
from rsretrieval_gui.ui.layers.stack import Layers
from rsretrieval_gui.ui.parts import Action
from rsretrieval_gui.ui.session import Session

FACES = {
    "mosaic": ("view-grid-outline", "Ctrl+E"),
    "hits": ("vector-square", "Ctrl+Shift+E"),
    "sites": ("map-marker-radius-outline", ""),
    "report": ("file-document-outline", "Ctrl+R"),
}


class ExportMenu(QMenu):
    exporting = Signal()

    def __init__(self, session: Session, layers: Layers, window: QWidget) -> None:
        super().__init__("Export", window)
        self._session, self._layers, self._window = session, layers, window
        self._last: Job[Any] | None = None
        self.entries = {
            what: Action(
                window,
                f"{kind.title}…",
                *FACES.get(what, ("map-outline", "")),
                ", ".join(kind.extensions) or "Into a folder",
                partial(self._choose, what),
            )
            for what, kind in FORMATS.items()
        }
        self.addActions(list(self.entries.values()))
        self.opener = Action(window, "Export", "export-variant", "", "Save the results")
        session.results_changed.connect(self._allow)
        self._allow()

    @property
    def writing(self) -> bool:
        return any(job is self._last and not job.cancelled for job in self._session.jobs.long)

    def _allow(self) -> None:
        for action in (self.opener, *self.entries.values()):
            action.allow(self._session.results, "Draw a query first")

    def _choose(self, what: str) -> None:
        kind, start = FORMATS[what], self._session.export_folder
        if kind.extensions:
            path = pick_target(self._window, start, kind.title, what, kind.extensions)
        else:
            path = pick_target_folder(self._window, start, kind.title, what)
        if path:
            self.exporting.emit()
            # The dialog has asked about the file that it names, but not about others or a layer.
            asked = path.is_file() and what not in ("scores", "geomosaic")
            self._write(what, path, overwrite=asked and not is_geopackage(path))

    def _write(self, what: str, path: Path, overwrite: bool) -> None:
        if not (results := self._session.results):
            return
        heatmaps = bool(self._layers.heat.overlays)
        work, shown = self._session.work, self._layers.sites.threshold
        # The threshold may have changed since the search, which it has no say in.
        query = structs.replace(results.query, threshold=work.query.threshold)

        def write(project: Project) -> Steps[list[Path] | ExistsError]:
            try:
                return (
                    yield from export(
                        replace(results, query=query),
                        path,
                        what,
                        heatmaps=heatmaps,
                        threshold=shown,
                        work=work,
                        overwrite=overwrite,
                    )
                )
            except ExistsError as error:
                return error

        def written(files: list[Path] | ExistsError) -> None:
            if isinstance(files, list):
                several = (
                    f"{len(files)} files in {path.parent if FORMATS[what].extensions else path}"
                )
                self._session.done.emit(f"Wrote {files[0] if len(files) == 1 else several}")
            elif confirm(self._window, f"{files} Replace it?"):
                self._write(what, path, overwrite=True)

        self._last = self._session.jobs.run(write, written, ahead=True, topic="export")
