"""Adding scenes to a project's list, so that no file is in it twice and no mark moves."""

from collections.abc import Iterable

from msgspec.structs import replace

from rsretrieval_gui.engine.scenes import free_name
from rsretrieval_gui.imagery import Scene, check_source, discover
from rsretrieval_gui.imagery.chip_folders import MAX_ADDED_CHIP_SIDE, fits_sheet
from rsretrieval_gui.imagery.paths import is_url, joined, relative_to
from rsretrieval_gui.imagery.revisions import (
    described_again,
    stored_source,
    with_source,
    with_tiles,
)
from rsretrieval_gui.imagery.sources import Source, name_pattern, single, stem_of
from rsretrieval_gui.imagery.urls import keep_access

APART = (
    "It adjoins {name} on the top or the left, or lies apart from it. It is a scene of its own, "
    "so that the marks on {name} stay where they are."
)


def merged(known: Iterable[Scene], found: Iterable[Scene]) -> tuple[list[Scene], list[Scene]]:
    """All the scenes once `found` are added, and `found` as they stand among them.

    A file that is there already stays as it is, and one that has only moved is followed. A new
    tile or band joins its scene. The secrets of a URL are stored for the user, in place of those
    that it had.
    """
    scenes = _SceneList(known)
    names = [name for scene in found for name in scenes.add(scene)]
    return list(scenes.by_name.values()), [scenes.by_name[name] for name in dict.fromkeys(names)]


class _SceneList:
    def __init__(self, known: Iterable[Scene]) -> None:
        self.by_name: dict[str, Scene] = {}
        self._owners: dict[str, str] = {}
        """The name of the scene that each file is in."""
        for scene in known:
            self._put(scene)
        self._remote = {s.stamp.content: s for s in self.by_name.values() if is_url(s.path)}
        self._sheets = [scene for scene in self.by_name.values() if scene.chips]
        self._mosaics = [scene.name for scene in self.by_name.values() if scene.tiles]

    def add(self, scene: Scene) -> list[str]:
        """Returns the names of the scenes that now hold its files."""
        keep_access(scene.path)
        if sheet := next((sheet for sheet in self._sheets if _is_on(sheet, scene)), None):
            return [sheet.name]
        owners = [self._owners[file] for file in scene.files if file in self._owners]
        if owners and not scene.tiles and (same := self._with_bands(scene, owners)):
            return [self._put(same)]
        old = self._remote.get(scene.stamp.content) or self.by_name.get(scene.name)
        if old and old.stamp.content == scene.stamp.content and _is_superseded(old):
            return [self._put(replace(old, path=scene.path))]
        if scene.tiles or len(scene.layers) == 1:
            return self._add_tiles(scene, owners)
        return [self._add_new(scene)]

    def _with_bands(self, found: Scene, owners: list[str]) -> Scene | None:
        """The known scene that is `found`, with any bands or mask that have come since."""
        olds = (self.by_name[name] for name in owners)
        old = next((o for o in olds if len(o.layers) > 1 or o.files[0] == found.files[0]), None)
        if not old or old.tiles or old.box != found.box:
            return old
        # A stack that 0.2.0 made left out the coarser bands. It keeps its index without them.
        may_grow = not old.chosen.rgb_bands and (old.reading or len(old.files) == 1)
        if may_grow and len(found.files) > len(old.files):
            return with_source(old, stored_source(found)._replace(path=old.path, name=found.name))
        return described_again(old) if found.masks and not old.masks and old.reading else old

    def _add_tiles(self, found: Scene, owners: list[str]) -> list[str]:
        """Gives the new files of `found` to scenes that they adjoin. The rest are new scenes."""
        pattern = name_pattern(stem_of(found.files[0]))
        alike = [
            n for n in self._mosaics if name_pattern(stem_of(self.by_name[n].files[0])) == pattern
        ]
        source, names = stored_source(found), [*dict.fromkeys(owners)]
        for name in dict.fromkeys([*names, *alike]):
            old = self.by_name[name]
            new = self._new_tiles(source)
            if new and check_source(old) != "missing" and (larger := with_tiles(old, new)) != old:
                names.append(self._put(larger))
        if not names:
            return [self._add_new(found)]
        rest = discover(tile.path for tile in self._new_tiles(source))[0]
        note = APART.format(name=names[0])
        return names + [self._add_new(replace(s, notes=(*s.notes, note))) for s in rest]

    def _new_tiles(self, source: Source) -> list[Source]:
        return [
            single(file)._replace(masks=source.masks[number : number + 1])
            for number, file in enumerate(source.layers)
            if file not in self._owners
        ]

    def _add_new(self, scene: Scene) -> str:
        scene = replace(scene, name=free_name(scene.name, self.by_name))
        if scene.chips:
            self._sheets.append(scene)
        return self._put(scene)

    def _put(self, scene: Scene) -> str:
        self.by_name[scene.name] = scene
        self._owners |= dict.fromkeys(scene.files, scene.name)
        return scene.name


def _is_on(sheet: Scene, found: Scene) -> bool:
    """Whether `found` is the sheet, or one of the larger images of a folder that is a sheet."""
    assert sheet.chips
    if found.chips:
        return found.path == sheet.path and not {*found.chips.files}.isdisjoint(sheet.chips.files)
    if not found.files[0].startswith(joined(sheet.path, "")):
        return False
    if relative_to(sheet.path, found.files[0]) in sheet.chips.files:
        return sheet.chips.size > MAX_ADDED_CHIP_SIDE or bool(found.tiles)
    # Indexing gives a new image of such a folder its slot.
    is_image = single(found.path).is_plain_image and len(found.layers) == 1
    return (
        is_image
        and sheet.chips.size > MAX_ADDED_CHIP_SIDE
        and fits_sheet(max(found.width, found.height), sheet.chips.size)
    )


def _is_superseded(scene: Scene) -> bool:
    """Whether the same content at another path is this scene, and not a copy of it."""
    return is_url(scene.path) or check_source(scene) == "missing"
