"""The analyst's own work: all that can't be computed again. Every edit makes a new value."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from rsretrieval_gui.core.errors import ExistsError, RetrievalError
from rsretrieval_gui.core.query import Basis, Query
from rsretrieval_gui.core.shapes import Patch, Tile


def patch_id(*facts: object) -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    return "p" + hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


class TrainingPatch(Struct, frozen=True, eq=False, omit_defaults=True):
    patch: Patch
    class_name: str
    weight: Annotated[float, Meta(ge=0, le=1e9)] = 1.0
    origin: str = ""
    """The ID that it was imported under. Patches that differ only in this are equal."""

    @property
    def id(self) -> str:
        """Stays the same when the patch is exported, edited and imported again."""
        corners = [(float(col), float(row)) for col, row in self.patch.outline]
        return self.origin or patch_id(self.patch.scene, corners)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TrainingPatch) and self._meaning == other._meaning

    def __hash__(self) -> int:
        return hash(self._meaning)

    @property
    def _meaning(self) -> tuple[Patch, str, float]:
        return self.patch, self.class_name, self.weight


class Offset(Struct, frozen=True):
    """How far from its place in `first` the same ground lies in `second`, in metres."""

    first: str
    second: str
    east: float = 0.0
    north: float = 0.0

    def __post_init__(self) -> None:
        if not math.hypot(self.east, self.north) < 1e6:
            raise RetrievalError(
                f"{self.east}, {self.north} is not an offset in metres between {self.first} and "
                f"{self.second}."
            )


def find_offset(offsets: Iterable[Offset], first: str, second: str) -> Offset | None:
    """The offset between two scenes, whichever way round it was recorded."""
    for offset in offsets:
        if (offset.first, offset.second) == (first, second):
            return offset
        if (offset.first, offset.second) == (second, first):
            return Offset(first, second, -offset.east, -offset.north)
    return None


class Check(Struct, frozen=True):
    """What a sample of tiles, judged by the analyst, says of the sites at one threshold."""

    query: Query
    scenes: tuple[str, ...]
    """Those that were searched. The estimate says nothing of a scene that is added later."""
    threshold: float
    estimate: str


class Work(Struct, frozen=True, kw_only=True, omit_defaults=True):
    query: Query = Query()
    """The search that is open in the window."""
    searches: dict[str, Query] = {}
    open_search: str | None = None
    """The saved search that `query` came from, and which takes its marks and added examples."""
    classes: tuple[str, ...] = ()
    patches: tuple[TrainingPatch, ...] = ()
    notes: dict[str, str] = {}
    """By the ID of the hit that carries each."""
    offsets: tuple[Offset, ...] = ()
    """Those that the analyst has set, which take the place of measured ones."""
    check: Check | None = None
    """The last one made."""
    moved_to: dict[str, str] = {}
    """For a scene whose shapes have followed a new file: a fingerprint of that file."""

    def estimate(self, query: Query, scenes: Iterable[str], threshold: float) -> str:
        """The last check's words if it was of these very sites, and otherwise none."""
        check = self.check
        if not check or set(check.scenes) != set(scenes):
            return ""
        return check.estimate if check.query.asks_as(query) and check.threshold == threshold else ""

    def name_of(self, query: Query) -> str | None:
        """The name under which this query is saved, if it is."""
        return next((name for name, saved in self.searches.items() if saved.asks_as(query)), None)

    def note_on(self, tile: Tile) -> str:
        """Those of hits that are centred on it, since a new ranking can shift a hit by a step."""
        return "; ".join(self._notes_on(tile).values())

    def noted(self, views: Sequence[Tile]) -> Tile:
        """Of the views of one place, the first that carries a note, or else the very first."""
        return next(filter(self.note_on, views), views[0])

    def with_note(self, tile: Tile, text: str) -> Self:
        """In place of what `note_on` gives. An empty text removes it."""
        old = self._notes_on(tile)
        notes = {id: note for id, note in self.notes.items() if id not in old}
        return replace(self, notes=notes | ({tile.id: text} if text else {}))

    def _notes_on(self, tile: Tile) -> dict[str, str]:
        found, box = {}, tile.box
        for id in (id for id in self.notes if id.startswith(tile.scene)):
            scene, (col, row) = (noted := Tile.from_id(id)).scene, noted.box.centre
            if scene == tile.scene and box.col <= col <= box.right and box.row <= row <= box.bottom:
                found[id] = self.notes[id]
        return found

    def with_query(self, query: Query) -> Self:
        """Only marks, added examples and the threshold are saved with the open search.

        A new example leaves that search, unless it has lost its own.
        """
        if self.open_search is None:
            return replace(self, query=query)
        saved = self.searches.get(self.open_search, query)
        if self.query.lost_example and query.has_example:
            query = _with_marks_of(saved, replace(query, lost_example=None))
        elif not _extends(query, self.query):
            return replace(self, query=query, open_search=None)
        alike = (query.method, query.basis) == (saved.method, saved.basis)
        saved = replace(
            query,
            scope=saved.scope,
            method=saved.method,
            top=saved.top,
            basis=saved.basis,
            threshold=query.threshold if alike else saved.threshold,
        )
        return replace(self, query=query, searches=self.searches | {self.open_search: saved})

    def continued(self, name: str, query: Query, *, overwrite: bool = False) -> Query:
        """`query` as it may be saved under `name`.

        If it has the examples of the search of that name, it continues that search, and gains its
        marks, basis, threshold and `look`. Any other search of that name raises `ExistsError`,
        unless `overwrite` is given.
        """
        saved = self.searches.get(name)
        if saved and _extends(query, saved):
            kept = saved.with_method(query.method, query.basis)
            threshold = kept.threshold if query.threshold is None else query.threshold
            look = saved.look if query.look is None else query.look
            query = replace(query, basis=kept.basis, threshold=threshold, look=look)
            return _with_marks_of(saved, query)
        if saved and saved != query and not overwrite:
            raise ExistsError(
                f"The saved search '{name}' has another example, with {len(saved.relevant)} "
                f"relevant and {len(saved.wrong)} wrong marks."
            )
        return query

    def with_search(self, name: str, query: Query, *, overwrite: bool = False) -> Self:
        """With `query` saved as `name`: as `continued` gives it, or with `overwrite`, as it is.

        If that search is open, the open query follows it.
        """
        query = query if overwrite else self.continued(name, query)
        opened = query if name == self.open_search else self.query
        return replace(self, query=opened, searches=self.searches | {name: query})

    def with_patches(self, patches: Iterable[TrainingPatch]) -> Self:
        """With `patches` added, and their classes. An imported patch takes its original's place,
        and a patch that is here already is not doubled."""
        patches = tuple(patches)
        edited = {patch.origin: patch for patch in patches if patch.origin}
        kept = [edited.get(patch.id, patch) for patch in self.patches] if edited else self.patches
        every = tuple(dict.fromkeys((*kept, *patches)))
        classes = dict.fromkeys((*self.classes, *(patch.class_name for patch in every)))
        return replace(self, patches=every, classes=tuple(classes))

    def with_patch_replaced(self, number: int, *new: TrainingPatch) -> Self:
        """With none given, the patch is removed."""
        return replace(self, patches=(*self.patches[:number], *new, *self.patches[number + 1 :]))

    def with_class_renamed(self, old: str, new: str) -> Self:
        """Renaming a class to another's name merges the two."""
        classes = dict.fromkeys(new if name == old else name for name in self.classes)
        patches = (replace(p, class_name=new) if p.class_name == old else p for p in self.patches)

        def follow(query: Query) -> Query:
            if query.method.class_name != old:
                return query
            return replace(query, method=replace(query.method, class_name=new))

        return replace(self, classes=tuple(classes), patches=tuple(patches)).with_queries(follow)

    def without_class(self, name: str) -> Self:
        return replace(
            self,
            classes=tuple(other for other in self.classes if other != name),
            patches=tuple(patch for patch in self.patches if patch.class_name != name),
        )

    def without_scene(self, name: str) -> Self:
        """With nothing that was drawn or marked on that scene.

        A search keeps its area on that scene, and the scene itself if it lists no other. Without
        them it would become a search of everything.
        """

        def cleared(query: Query) -> Query:
            scope = query.scope
            scenes = tuple(scene for scene in scope.scenes if scene != name) or scope.scenes
            patches = tuple(patch for patch in query.patches if patch.scene != name)
            lost = query.patches and not patches and not query.image
            tiles = (tile for tile in (*query.relevant, *query.wrong) if tile.scene == name)
            return replace(
                query.marked(None, *tiles),
                patches=patches,
                scope=replace(scope, scenes=scenes),
                lost_example=name if lost else query.lost_example,
            )

        return replace(
            self.with_queries(cleared),
            patches=tuple(patch for patch in self.patches if patch.patch.scene != name),
            notes={id: note for id, note in self.notes.items() if Tile.from_id(id).scene != name},
            offsets=tuple(o for o in self.offsets if name not in (o.first, o.second)),
            moved_to={scene: file for scene, file in self.moved_to.items() if scene != name},
        )

    def with_basis(self, basis: Basis) -> Self:
        """With `basis` given to the saved searches that have none. Itself, if all have one."""
        new = {n: replace(q, basis=basis) for n, q in self.searches.items() if not q.basis}
        if not new:
            return self
        follows = self.open_search in new and not self.query.basis
        query = replace(self.query, basis=basis) if follows else self.query
        return replace(self, query=query, searches=self.searches | new)

    def with_shapes(self, change: Callable[[Patch], Patch]) -> Self:
        """With `change` made to every example, mark, area, training patch and note's place."""

        def tile(old: Tile) -> Tile:
            new = change(old.patch)
            return Tile(new.scene, new.nearest_box)

        def query(old: Query) -> Query:
            return replace(
                old,
                patches=tuple(map(change, old.patches)),
                relevant=tuple(map(tile, old.relevant)),
                wrong=tuple(map(tile, old.wrong)),
                scope=replace(old.scope, area=old.scope.area and change(old.scope.area)),
            )

        notes: dict[str, list[str]] = {}
        for id, note in self.notes.items():
            notes.setdefault(tile(Tile.from_id(id)).id, []).append(note)
        return replace(
            self.with_queries(query),
            patches=tuple(replace(one, patch=change(one.patch)) for one in self.patches),
            notes={id: "; ".join(texts) for id, texts in notes.items()},
        )

    def with_queries(self, change: Callable[[Query], Query]) -> Self:
        """With `change` made to the open search and to every saved one."""
        searches = {name: change(query) for name, query in self.searches.items()}
        return replace(self, query=change(self.query), searches=searches)

    def with_images(self, change: Callable[[str], str]) -> Self:
        """With `change` made to the path of every example image. Itself, if none changes."""

        def changed(query: Query) -> Query:
            return replace(query, image=change(query.image)) if query.image else query

        check = self.check and replace(self.check, query=changed(self.check.query))
        work = replace(self.with_queries(changed), check=check)
        return self if work == self else work

    def with_offset(self, offset: Offset) -> Self:
        others = (o for o in self.offsets if not find_offset([o], offset.first, offset.second))
        return replace(self, offsets=(*others, offset))


def _extends(query: Query, earlier: Query) -> bool:
    """Whether `query` has all the examples of `earlier`, and so is the same search."""
    same_image = query.image == earlier.image
    return earlier.has_example and same_image and set(earlier.patches) <= set(query.patches)


def _with_marks_of(earlier: Query, query: Query) -> Query:
    """Where both have marked a tile, the mark of `query` stands."""
    relevant, wrong = (
        tuple(tile for tile in tiles if not query.mark_of(tile))
        for tiles in (earlier.relevant, earlier.wrong)
    )
    return replace(query, relevant=relevant + query.relevant, wrong=wrong + query.wrong)
