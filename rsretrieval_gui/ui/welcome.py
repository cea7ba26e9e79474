"""What an empty window shows."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QWidget

from rsretrieval_gui.ui.open_actions import OpenActions, recent_projects
from rsretrieval_gui.ui.parts import button, column, dressed, label, plain_tip, row


class Welcome(QWidget):
    def __init__(self, open_actions: OpenActions) -> None:
        super().__init__()
        title = label("Drop imagery here", "title", wrap=False)
        hint = label(
            "Optical or SAR scenes, whole deliveries, or a folder of chips.\n"
            "Then drag a box round an example, and its look-alikes appear.",
            "hint",
            wrap=False,
        )
        for text in (title, hint):
            text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        actions = open_actions.files, open_actions.folder, open_actions.project, open_actions.sample
        page = column(None, title, hint, row(None, *map(button, actions), None, margin=14))
        for path in recent_projects()[:5]:
            link = dressed(
                QPushButton(path.name.replace("&", "&&")),
                objectName="link",
                flat=True,
                toolTip=plain_tip(str(path)),
            )
            link.clicked.connect(lambda _=False, path=path: open_actions.open([path]))
            page.addLayout(row(None, link, None))
        page.addStretch(1)
        self.setLayout(page)
