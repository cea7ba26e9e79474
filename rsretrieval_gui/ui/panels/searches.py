"""Searches saved by name, with their marks."""

from msgspec.structs import replace

from rsretrieval_gui.core.errors import ExistsError, RetrievalError
from rsretrieval_gui.core.query import Query
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.engine.saved_searches import check_runnable
from rsretrieval_gui.ui.dialogs import ask_text, confirm
from rsretrieval_gui.ui.panels.list_panel import Entry, ListPanel
from rsretrieval_gui.ui.parts import Action
from rsretrieval_gui.ui.session import Session


class SearchesPanel(ListPanel):
    def __init__(self, session: Session) -> None:
        super().__init__("Save a search to run it again on scenes added later.")
        self._session = session
        self.save = Action(
            self, "Save search…", "content-save-outline", "Ctrl+S", "Name this search", self._save
        )
        self.remove = Action(self, "Remove search", "minus", "", "Forget the search", self._remove)
        self.add_actions(self.save, self.remove)
        self.chosen.connect(self._run)
        self.moved.connect(lambda: self.remove.allow(self.name, "Select a search first"))
        session.work_changed.connect(self._fill)

    def _fill(self) -> None:
        work, entries = self._session.work, []
        for name, query in work.searches.items():
            marks = f"{len(query.relevant)} relevant, {len(query.wrong)} wrong"
            only = ", ".join(query.scope.scenes)
            limit = f"\nSearches only {only}, and no scene that is added later" * bool(only)
            entries.append(Entry(name, name, "magnify", f"{name}\n{marks}{limit}"))
        self.fill(entries)
        self.view.clearSelection()
        self.select(work.open_search)
        self.save.allow(self._session.has_example, "Draw a query first")

    def _save(self) -> None:
        hint = "Name this search. Later marks are saved with it. To keep other changes, save again."
        if name := ask_text(self, "Save search", hint, self._session.work.open_search or ""):
            self._save_as(name, overwrite=False)

    def _save_as(self, name: str, overwrite: bool) -> None:
        session, query = self._session, self._session.work.query
        copies_image = query.image and session.writable

        def prepare(project: Project) -> Query | ExistsError:
            rule = project.prepare_search if copies_image else project.work.continued
            try:
                return rule(name, query, overwrite=overwrite)
            except ExistsError as error:
                return error

        def finish(saved: Query | ExistsError) -> None:
            if isinstance(saved, Query):
                work = session.work.with_search(name, saved, overwrite=True)
                if session.work.query == query:  # The analyst may have moved on meanwhile.
                    work = replace(work, query=saved, open_search=name)
                session.edit("Save a search", work)
            elif confirm(self, f"{saved} Replace it?"):
                self._save_as(name, overwrite=True)

        if copies_image:
            session.jobs.run(prepare, finish, urgent=True, topic="save")
        elif session.project:
            finish(prepare(session.project))

    def _run(self, name: str) -> None:
        work = self._session.work
        self._session.edit(
            "Run a search", replace(work, query=work.searches[name], open_search=name)
        )
        self._session.withdrawn.emit("saved search")
        try:
            check_runnable(work.searches[name], work, self._session.scenes)
        except RetrievalError as error:
            self._session.tell(str(error), topic="saved search")

    def _remove(self) -> None:
        work = self._session.work
        searches = {name: query for name, query in work.searches.items() if name != self.name}
        self._session.edit("Remove a search", replace(work, searches=searches, open_search=None))
