"""What carries over when a scene's files are replaced: the analyst's shapes, and features."""

from collections.abc import Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.core.shapes import Patch, Tile
from rsretrieval_gui.core.work import Work
from rsretrieval_gui.engine.index.feature_map import EmptyPatchError, FeatureMap
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.export.cards import counted
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import is_located, reproject_patch
from rsretrieval_gui.imagery.paths import walk
from rsretrieval_gui.imagery.stamps import stamp_chips

SAME_PIXELS = 0.005
"""The relative distance within which two vectors come from the same pixels."""


def work_on_its_ground(work: Work, index: Index, old: Scene, new: Scene) -> tuple[Work, list[str]]:
    """The work with its shapes on `old` moved to the same ground in `new`, and what to say of that.

    A shape that `new` no longer covers keeps its place beyond the edge, and is in use again if the
    scene grows back. Where only the georeferencing was corrected, shapes stay on their pixels.
    """
    file = f"{new.stamp.content}-{new.width}x{new.height}"
    if old.chips or work.moved_to.get(old.name) == file:
        return work, []  # Perhaps they were moved by a run that ended before it saved the scene.
    if old.name in work.moved_to and (old.stamp.content, old.box) != (new.stamp.content, new.box):
        others = {name: known for name, known in work.moved_to.items() if name != old.name}
        work = replace(work, moved_to=others)
    count = len(set(_shapes(work, old.name)))
    if not (count or work.offsets):
        return work, []
    if old.box == new.box and _same_frame(index, old, new):
        return _without_offsets(work, old.name) if old.georef != new.georef else (work, [])
    if not count:
        return work, []
    shapes = f"{counted(count, 'shape')} drawn or marked on {old.name}"
    if not (is_located(old) and is_located(new)):
        lacking = "its new file" if is_located(old) else "its earlier file"
        return work, [
            f"Check the {shapes}: {lacking} has no georeferencing, so they keep their pixel "
            "positions, and may now lie on other ground."
        ]

    def moved(patch: Patch) -> Patch:
        return (patch.scene == old.name and reproject_patch(patch, old, new)) or patch

    work = replace(work.with_shapes(moved), moved_to=work.moved_to | {old.name: file})
    notes = [f"The {shapes} followed its new georeferencing."]
    if outside := sum(not p.box.intersection(new.box) for p in set(_shapes(work, old.name))):
        notes.append(f"Of those, {outside:,} now lie outside it. They are kept, but not used.")
    return work, [" ".join(notes)]


def grown_sheets(renewed: Mapping[Scene, Scene]) -> dict[Scene, Scene]:
    """Those that are folders which only gained chips, each under the scaling that it had."""
    grown = ((old, new) for old, new in renewed.items() if _only_gained_chips(old, new))
    return {old: replace(new, scaling=old.scaling) for old, new in grown}


def _only_gained_chips(old: Scene, new: Scene) -> bool:
    """Whether `new` is the folder of chips `old` with more files, and no other change."""
    if not (old.chips and new.chips) or old.stamp.content == new.stamp.content:
        return False
    if (old.kind, old.rgb_bands, old.reading) != (new.kind, new.rgb_bands, new.reading):
        return False
    # The folder's fingerprint is taken again, as if the new files were not there. Other images than
    # its chips may have been there all along, or be new too.
    contents, chips = walk(old.path), set(old.chips.files)
    for names in (contents.keys() - (set(new.chips.files) - chips), contents.keys() & chips):
        now = stamp_chips(old.path, {name: contents[name] for name in names}, old.chips)
        if (now.content, now.sampled) == (old.stamp.content, old.stamp.sampled):
            return True
    return False


def _without_offsets(work: Work, name: str) -> tuple[Work, list[str]]:
    """An offset that the analyst has set made up for the error that has now been corrected."""
    kept = tuple(offset for offset in work.offsets if name not in (offset.first, offset.second))
    if kept == work.offsets:
        return work, []
    note = (
        f"The offsets that you set for {name} are dropped, since its position has been corrected."
    )
    return replace(work, offsets=kept), [note]


def _shapes(work: Work, name: str) -> Iterator[Patch]:
    found = [training.patch for training in work.patches]
    found += (Tile.from_id(id).patch for id in work.notes)
    for query in (work.query, *work.searches.values()):
        found += (*query.patches, *(tile.patch for tile in (*query.relevant, *query.wrong)))
        found += filter(None, [query.scope.area])
    return (patch for patch in found if patch.scene == name)


def _same_frame(index: Index, old: Scene, new: Scene) -> bool:
    """For two scenes of one size: whether a pixel of one shows the ground of that of the other."""
    if old.georef == new.georef or old.stamp.content == new.stamp.content:
        return True
    # A file whose georeferencing was corrected in place has new bytes, but the old pixels.
    return _same_pixels(index.map_of(old), index.map_of(new))


def _same_pixels(old: FeatureMap, new: FeatureMap) -> bool:
    """Judged by the stored features of a few blocks, since the old file is gone."""
    if not old.shards.complete or old.grid.cells != new.grid.cells:
        return False
    blocks, compared = old.grid.cells.split(old.extractor.block, old.extractor.block), 0
    for block in blocks[len(blocks) // 6 :: max(1, len(blocks) // 3)]:
        patch = Patch.from_box(old.scene.name, old.grid.box(block))
        try:
            before, after = (one.embed(patch, one.scale) for one in (old, new))
        except EmptyPatchError:
            continue
        if np.linalg.norm(after - before) > SAME_PIXELS * np.linalg.norm(before):
            return False
        compared += 1
    return compared > 0
