"""The mappings learned between sensors, and the offset between two scenes."""

from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QDoubleSpinBox, QPushButton, QWidget

from rsretrieval_gui.core.work import Offset, find_offset
from rsretrieval_gui.ui.panels.models import ModelList
from rsretrieval_gui.ui.parts import Choice, column, dressed, label, row
from rsretrieval_gui.ui.session import Session


class SensorsPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.models = ModelList(
            session,
            ("transfer",),
            "No mapping yet. Add scenes of two modalities that cover the same ground, and one is "
            "learned by itself. Or import one, or draw training patches on both.",
        )
        self.pair = Choice("Two scenes that overlap")
        self.east, self.north = (
            dressed(
                QDoubleSpinBox(),
                minimum=-1e5,
                maximum=1e5,
                decimals=1,
                singleStep=5,
                keyboardTracking=False,
            )
            for _ in range(2)
        )
        self.east.setSuffix(" m east")
        self.north.setSuffix(" m north")
        self._reset = dressed(QPushButton("As measured"), clicked=self._forget)
        hint = "How far the second scene lies from the first. Check it with the swipe (S)."
        self._offsets = QWidget()
        self._offsets.setLayout(
            column(label(hint, "hint"), self.pair, row(self.east, self.north), self._reset, None)
        )
        self.setLayout(layout := row(self.models, self._offsets, margin=6))
        layout.setStretch(0, 3)
        layout.setStretch(1, 2)
        for box in (self.east, self.north):
            box.valueChanged.connect(self._nudge)
        for signal in (self.models.moved, self.pair.activated, session.work_changed):
            signal.connect(self._show)
        self._show()

    def _show(self) -> None:
        card, project = self.models.card, self._session.project
        pairs = [(offset.first, offset.second) for offset in card.offsets] if card else []
        self.pair.offer((" and ".join(pair), pair) for pair in pairs)
        self._offsets.setEnabled(bool(pairs))
        if project and pairs and (offset := project.offset(*self.pair.value)):
            with QSignalBlocker(self.east), QSignalBlocker(self.north):
                self.east.setValue(offset.east)
                self.north.setValue(offset.north)
            self._reset.setEnabled(find_offset(project.work.offsets, *self.pair.value) is not None)

    def _nudge(self) -> None:
        first, second = self.pair.value
        offset = Offset(first, second, self.east.value(), self.north.value())
        self._session.edit("Nudge a scene", self._session.work.with_offset(offset))

    def _forget(self) -> None:
        work = self._session.work
        kept = tuple(
            offset for offset in work.offsets if not find_offset([offset], *self.pair.value)
        )
        self._session.edit("Use the measured offset", replace(work, offsets=kept))
