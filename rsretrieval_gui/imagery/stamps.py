"""Telling whether a scene's files are still those that were described."""

import hashlib
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.georef import georef_of
from rsretrieval_gui.imagery.mosaic import placed_in_mosaic
from rsretrieval_gui.imagery.paths import (
    FolderContents,
    exists,
    is_url,
    joined,
    on_disk,
    relative_to,
    resolve,
    walk,
)
from rsretrieval_gui.imagery.raster import first_part
from rsretrieval_gui.imagery.scene import Chips, Scene, SourceFingerprint
from rsretrieval_gui.imagery.sources import is_chip_file, spread

HASHED_BYTES = 16 << 20
"""Sources up to this size are hashed whole, and larger ones in evenly spread pieces."""
HASHED_FILES = 256
PIECE_BYTES = 1 << 16


def check_source(scene: Scene) -> Literal["ok", "missing", "changed"]:
    """Whether the source is as it was. A URL counts as unchanged: asking needs the network."""
    if is_url(scene.path):
        return "ok"
    old = scene.stamp
    try:
        if _has_lost_parts(scene):
            return "changed"
        if scene.chips:
            if not (contents := walk(scene.path)):
                return "missing"
            now = stamp_chips(scene.path, contents, scene.chips)
            return "ok" if now.content == old.content and not _edited(old, now) else "changed"
        now = _restamp(old, scene.path, scene.layers)
        if now.times != old.times and (
            _edited(old, now) or _hash_content(_files(old, scene.path)) != old.content
        ):
            return "changed"
        # Other programs write statistics into a sidecar without moving the scene.
        return "changed" if now.sidecars != old.sidecars and _moved(scene) else "ok"
    except OSError:
        return "missing"
    except RetrievalError:
        return "changed"


def restamped(scene: Scene) -> Scene:
    """An unchanged scene with its files' present times, so that a copy is not hashed again."""
    with suppress(OSError):
        if scene.chips:
            sampled = _chip_times(scene.path, walk(scene.path))
            return replace(scene, stamp=replace(scene.stamp, sampled=sampled))
        if scene.stamp.files:
            return replace(scene, stamp=_restamp(scene.stamp, scene.path, scene.layers))
    return scene


def succeeding(old: Scene, new: Scene) -> SourceFingerprint:
    """The stamp of `new`, whose edition is that of `old` only if their index is the same."""
    if new.chips != old.chips or new.stamp.content != old.stamp.content:
        return new.stamp
    edition = old.stamp.edition
    if _edited(old.stamp, new.stamp) or not _same_pixel_size(old, new):
        edition = hash_text(f"{edition} {new.stamp.times} {new.georef.pixel_size}")
    return replace(new.stamp, edition=edition)


def stamp_files(path: str, layers: Sequence[str], parts: Sequence[str]) -> SourceFingerprint:
    """The stamp of the scene at `path`, from the files to open and those that GDAL lists."""
    # Overviews, statistics and georeferencing come and go without changing the pixels.
    sidecars = _sidecars(layers[0])
    own = (on_disk(part) for part in parts if not part.lower().endswith((".ovr", ".aux.xml")))
    held = (file for file in own if file.is_file() and file not in sidecars)
    files = list(dict.fromkeys([*(file for layer in layers for file in _stored_in(layer)), *held]))
    names = tuple(relative_to(path, str(file)) for file in files)
    return _restamp(SourceFingerprint(names, _hash_content(files), ""), path, layers)


def stamp_chips(folder: str, contents: FolderContents, chips: Chips) -> SourceFingerprint:
    """The same files lie in other slots on a sheet that has grown than on a new one."""
    slots = chips.files, chips.size, chips.columns
    content, sampled = _hash_chips(folder, contents), _chip_times(folder, contents)
    return SourceFingerprint((), content, "", sampled=sampled, edition=hash_text(str(slots)))


def hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _has_lost_parts(scene: Scene) -> bool:
    """Whether a mask or some of the tiles are gone, without which the scene can still be read."""
    if not (scene.masks or scene.tiles):
        return False
    present = [Path(file).exists() or exists(file) for file in scene.files]
    readable = any(present) if scene.tiles else all(present)
    return readable and not (all(present) and all(map(exists, scene.mask_files)))


def _stored_in(layer: str) -> list[Path]:
    """The file that holds a layer, or a spread of the many files of a Zarr store."""
    if not Path(layer).is_dir():
        return [on_disk(layer)]
    return spread(sorted(filter(Path.is_file, Path(layer).rglob("*"))), HASHED_FILES)


def _files(stamp: SourceFingerprint, path: str) -> list[Path]:
    return [on_disk(resolve(path, file)) for file in stamp.files]


def _restamp(stamp: SourceFingerprint, path: str, layers: Sequence[str]) -> SourceFingerprint:
    """`stamp` with all that can be learned without reading the imagery brought up to date."""
    files = _files(stamp, path)
    stats = [file.stat() for file in files]
    times = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
    sampled = tuple(
        (_identity(file), stat.st_mtime_ns)
        for file, stat in zip(files, stats, strict=True)
        if stat.st_size > _pieces(len(files)) * PIECE_BYTES
    )
    sidecars = _sidecars(resolve(path, layers[0]))
    beside = _hash_content(sidecars) if sidecars else ""
    return replace(stamp, times=hash_text(str(times)), sidecars=beside, sampled=sampled)


def _edited(old: SourceFingerprint, new: SourceFingerprint) -> bool:
    """Whether a file that is hashed only in part has been written to where it lies."""
    before = dict(old.sampled)
    return any(before.get(file, time) != time for file, time in new.sampled)


def _sidecars(layer: str) -> list[Path]:
    """The files beside an image in which GDAL looks for its georeferencing."""
    file = Path(layer)
    kind = file.suffix[1:].lower()
    worlds = f".{kind[:1]}{kind[-1:]}w", f".{kind}w", ".wld"
    ends = *worlds, ".prj", ".tab", ".rpb", ".rpc", "_rpc.txt"
    names = [f"{file.name}.aux.xml", *(file.stem + e for end in ends for e in (end, end.upper()))]
    folder = str(file.parent)  # A `Path` for each name would cost more than looking for it.
    return [Path(path) for name in names if os.path.isfile(path := joined(folder, name))]  # noqa: PTH113


def _moved(scene: Scene) -> bool:
    georef = georef_of(scene.files[0], first_part(scene.part))
    return (placed_in_mosaic(georef, scene.tiles) if scene.tiles else georef) != scene.georef


def _same_pixel_size(old: Scene, new: Scene) -> bool:
    """To half a pixel over the whole scene: any shift on a map alters the ground size a little."""
    sizes = (scene.georef.pixel_size or (0, 0) for scene in (old, new))
    tolerance = 0.5 / max(new.width, new.height)
    return all(math.isclose(a, b, rel_tol=tolerance) for a, b in zip(*sizes, strict=True))


def _hash_chips(folder: str, contents: FolderContents) -> str:
    """Covers the name and size of every image in a folder, and the bytes of a spread of them."""
    names = sorted(filter(is_chip_file, contents))
    sizes = "".join(f"{name} {contents[name].size}\n" for name in names)
    content = _hash_content([Path(folder, name) for name in spread(names, HASHED_FILES)])
    return hash_text(sizes + content)


def _chip_times(folder: str, contents: FolderContents) -> tuple[tuple[str, int], ...]:
    """The folder as one sampled file, whose time stands for all chips that are not hashed whole."""
    names = sorted(filter(is_chip_file, contents))
    hashed = spread(names, HASHED_FILES)
    whole = {name for name in hashed if contents[name].size <= _pieces(len(hashed)) * PIECE_BYTES}
    times = [contents[name].modified for name in names if name not in whole]
    return ((_identity(Path(folder)), int(hash_text(str(times))[:15], 16)),)


def _identity(path: Path) -> str:
    """Differs for a copy, whose times say nothing."""
    return hash_text(f"{path} {path.stat().st_ino}")


def _pieces(files: int) -> int:
    """How many pieces are hashed of each of so many files."""
    return max(2, HASHED_BYTES // PIECE_BYTES // files)


def _hash_content(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        size = path.stat().st_size
        digest.update(size.to_bytes(8))
        with path.open("rb") as file:
            for start in spread(range(0, size, PIECE_BYTES), _pieces(len(files))):
                file.seek(start)
                digest.update(file.read(PIECE_BYTES))
    return digest.hexdigest()[:32]
