"""Telling whether a scene's files are still those that were described."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from rsretrieval_gui.imagery.paths import is_url, on_disk, relative_to, resolve, walk
from rsretrieval_gui.imagery.scene import Scene, Stamp
from rsretrieval_gui.imagery.sources import is_chip_file, spread

HASHED_BYTES = 16 << 20
"""Sources up to this size are hashed whole, and larger ones in evenly spread pieces."""
HASHED_FILES = 256
PIECE_BYTES = 1 << 16


def check_source(scene: Scene) -> Literal["ok", "missing", "changed"]:
    """Whether the source is as it was. A URL counts as unchanged: asking needs the network."""
    if is_url(scene.path):
        return "ok"
    try:
        if scene.chips:
            sizes = walk(scene.path)
            if not sizes:
                return "missing"
            content = stamp_chips(scene.path, sizes).content
        else:
            files = [on_disk(resolve(scene.path, file)) for file in scene.stamp.files]
            if _hash_times(files) == scene.stamp.times:
                return "ok"
            content = _hash_content(files)
    except OSError:
        return "missing"
    return "ok" if content == scene.stamp.content else "changed"


def stamp_files(path: str, sources: Sequence[str]) -> Stamp:
    """The stamp of the scene at `path` that is made of the files `sources`."""
    files = list(dict.fromkeys(map(on_disk, sources)))
    names = tuple(relative_to(path, str(file)) for file in files)
    return Stamp(names, _hash_content(files), _hash_times(files))


def stamp_chips(folder: str, sizes: dict[str, int]) -> Stamp:
    """Covers the name and size of every image in a folder, and the bytes of a spread of them."""
    names = sorted(filter(is_chip_file, sizes))
    listing = "".join(f"{name} {sizes[name]}\n" for name in names)
    content = _hash_content([Path(folder, name) for name in spread(names, HASHED_FILES)])
    return Stamp((), hash_text(listing + content), "")


def hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _hash_times(files: list[Path]) -> str:
    stats = [file.stat() for file in files]
    return hash_text(str([(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]))


def _hash_content(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        size = path.stat().st_size
        digest.update(size.to_bytes(8))
        pieces = max(2, HASHED_BYTES // PIECE_BYTES // len(files))
        with path.open("rb") as file:
            for start in spread(range(0, size, PIECE_BYTES), pieces):
                file.seek(start)
                digest.update(file.read(PIECE_BYTES))
    return digest.hexdigest()[:32]
