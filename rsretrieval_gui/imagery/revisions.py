"""Describing a known scene again: once its files, the analyst's choices or the rules differ."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from pathlib import Path

from msgspec.structs import replace

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.bands import COASTAL_FIRST, SPECTROMETER_BANDS, USUAL_BANDS
from rsretrieval_gui.imagery.chip_folders import describe_sheet
from rsretrieval_gui.imagery.description import Description, describe_source
from rsretrieval_gui.imagery.discovery import sole_source
from rsretrieval_gui.imagery.paths import exists, explained, is_url
from rsretrieval_gui.imagery.scene import READING, Bands, Choices, Scene
from rsretrieval_gui.imagery.sensors import mentions
from rsretrieval_gui.imagery.source_finder import Locator, contents_of
from rsretrieval_gui.imagery.sources import Source, stem_of
from rsretrieval_gui.imagery.stamps import succeeding
from rsretrieval_gui.imagery.tiles import grown, placed_again


def described_again(scene: Scene, chosen: Choices | None = None) -> Scene:
    """The scene as its files are now, under its old name, kind and choices, or under `chosen`."""
    if chosen is None:
        chosen = choices_of(scene)
        if chosen.rgb_bands:
            with suppress(RetrievalError):  # The file may have fewer bands than it had.
                return described_again(scene, chosen)
        chosen = replace(chosen, rgb_bands=None)
    kind = chosen.kind or (scene.kind if scene.reading >= READING else None)
    return _succeeding(scene, _read(scene, replace(chosen, kind=kind)).scene, chosen)


def with_tiles(scene: Scene, candidates: Sequence[Source]) -> Scene:
    """The scene with those of `candidates` that are tiles to its right or below it."""
    source = stored_source(scene)
    if (larger := grown(source, candidates)) == source:
        return scene
    return with_source(scene, larger)


def with_source(scene: Scene, source: Source) -> Scene:
    """The scene, read from other files."""
    chosen = choices_of(scene)
    with explained(scene.path):
        fresh = describe_source(source, replace(chosen, kind=chosen.kind or scene.kind)).scene
    return _succeeding(scene, fresh, chosen)


def stored_source(scene: Scene) -> Source:
    """The files that the scene was read from, less any masks or tiles that are gone."""
    files, masks, tiles = scene.files, scene.mask_files, scene.tiles
    if tiles and any(present := [*map(exists, files)]):
        files, masks = tuple(compress(files, present)), tuple(compress(masks, present))
        tiles = tuple(compress(tiles, present))
    kept = masks if all(map(exists, masks)) else ()
    return Source(scene.path, stem_of(files[0]), files, kept, tiles)


def choices_of(scene: Scene) -> Choices:
    """What the analyst has set. Version 0.2.0 kept no record of that, so there it is inferred:
    whatever differs from today's guess is the analyst's, unless 0.2.0 is known to have erred so."""
    if scene.reading:
        return scene.chosen
    chosen, guess = scene.chosen, _read(scene, Choices(scene.chosen.kind))
    if not chosen.kind and guess.scene.kind != scene.kind and not _kind_was_misread(scene, guess):
        chosen, guess = replace(chosen, kind=scene.kind), _read(scene, Choices(scene.kind))
    if guess.scene.rgb_bands != scene.rgb_bands and not _bands_were_misread(scene, guess):
        chosen = replace(chosen, rgb_bands=chosen.rgb_bands or scene.rgb_bands)
    return chosen


def _kind_was_misread(old: Scene, guess: Description) -> bool:
    """0.2.0 took float colour bands over sea, and terrain below sea level, for SAR. It took other
    terrain for optical imagery."""
    new = guess.scene
    if new.kind == "other" and not guess.sample.paletted:
        return old.dtype.startswith("float") or (old.kind, old.dtype) == ("optical", "int16")
    return (old.kind, new.kind) == ("sar", "optical") and "float" in old.dtype and old.bands >= 3


def _bands_were_misread(old: Scene, guess: Description) -> bool:
    """0.2.0 knew the names of colours and polarisations. Otherwise it went by the band count."""
    new, sample = guess
    count = old.bands - (old.missing.mask == "alpha")
    by_count: set[Bands] = {(1, count, 1)} if count < 3 else {(1, 2, 3)} if count < 5 else set()
    if count > 3:
        by_count.add((1, 2, 4) if old.kind == "sar" else USUAL_BANDS.get(count, COASTAL_FIRST))
    if old.rgb_bands not in by_count:
        return False
    has_dates = len(sample.roles) < count
    if (new.kind, new.bands) != (old.kind, old.bands) or count >= SPECTROMETER_BANDS or has_dates:
        return True
    if new.kind == "sar":
        return count == 3 if any(sample.roles) else count == 2
    return any(sample.roles) and not all(mentions(c, sample.clues) for c in ("red", "blue"))


def _read(scene: Scene, chosen: Choices) -> Description:
    with explained(scene.path):
        if scene.chips:
            return describe_sheet(scene.path, scene.chips, chosen)
        return describe_source(_source_now(scene), chosen)


def _source_now(scene: Scene) -> Source:
    """A scene keeps its files while they are there, so that band numbers keep their meaning and
    no two scenes become the same. Only the first of several loose bands takes in the others."""
    stored, locator = stored_source(scene), Locator()
    if scene.tiles:
        return placed_again(stored)
    if is_url(scene.path) or not all(map(exists, stored.layers)):
        sources = locator.sources(scene.path, contents_of(scene.path))
        return sole_source(
            scene.path, [s for s in sources if s.path == scene.path or not s.is_text]
        )
    first = stored.layers[0]
    found = locator.source_of(first) if not Path(first).is_dir() else stored
    if found.layers[0] == first and len(stored.layers) == 1 and not scene.chosen.rgb_bands:
        return found._replace(path=scene.path)
    masks = () if first in found.masks else found.masks
    return stored._replace(name=found.name, masks=masks)


def _succeeding(old: Scene, new: Scene, chosen: Choices) -> Scene:
    modality = new.kind if old.modality == old.kind else old.modality
    return replace(new, name=old.name, modality=modality, chosen=chosen, stamp=succeeding(old, new))
