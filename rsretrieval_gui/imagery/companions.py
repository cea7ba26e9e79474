"""The masks and browse pictures that come with a scene, and are no scenes themselves."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from rsretrieval_gui.imagery import pictures
from rsretrieval_gui.imagery.band_names import (
    BandName,
    find_band,
    find_companion,
    find_mask,
    plain_words,
)
from rsretrieval_gui.imagery.headers import read_header
from rsretrieval_gui.imagery.sensors import (
    MASKS,
    TABLE,
    extras_of,
    named_kind,
    sensors_named,
    words,
)
from rsretrieval_gui.imagery.sources import Source, folder_of, stem_of

PRODUCT_ID_LENGTH = 16
"""Names that share so many characters are of one delivery, and not just of one place."""


def best_mask(files: Iterable[str]) -> tuple[str, ...]:
    ranks = {
        file: [*MASKS].index(found.band) for file in files if (found := find_mask(stem_of(file)))
    }
    return tuple(sorted(ranks, key=ranks.__getitem__)[:1])


def with_companions(sources: list[Source]) -> list[Source]:
    """Gives masks and extras to the scenes that they are named after. The rest stay scenes."""
    roles = {
        s.path: found for s in sources if not s.layers[1:] and (found := find_companion(s.name))
    }
    roles |= dict(_browse_pictures(sources))
    if not roles:
        return sources
    by_prefix: dict[tuple[str, str], list[Source]] = defaultdict(list)
    for source in sources:
        name = plain_words(stem_of(source.layers[0])).split()
        for length in () if source.is_text else range(len(name) + 1):
            by_prefix[folder_of(source.path), " ".join(name[:length])].append(source)
    companions: dict[str, list[str]] = defaultdict(list)
    for file, role in roles.items():
        for owner in by_prefix[folder_of(file), role.before]:
            if _is_named_after(role, owner, roles.get(owner.path)) and _fits(file, role, owner):
                companions[owner.path].append(file)

    def accompanied(source: Source) -> Source:
        files = frozenset(companions.get(source.path, ()))
        masks = sorted(file for file in files if roles[file].band in MASKS)
        members, extras = source.members.union(masks), files.difference(masks)
        return source._replace(masks=best_mask(masks), members=members, extras=extras)

    taken = {file for files in companions.values() for file in files}
    return [accompanied(source) for source in sources if source.path not in taken]


def _browse_pictures(sources: list[Source]) -> Iterator[tuple[str, BandName]]:
    """HLS, ASF and others give a product's picture the product's own name."""
    products = {
        (folder_of(source.path), source.name): source
        for source in sources
        if not (source.path.lower().endswith(pictures.SUFFIXES) or source.is_text)
    }
    for source in sources if products else ():
        product = products.get((folder_of(source.path), source.name))
        is_picture = source.path.lower().endswith(pictures.SUFFIXES)
        if product and is_picture and (product.layers[1:] or named_kind(words(product.name))):
            band = find_band(stem_of(product.layers[0])) if product.layers[1:] else None
            yield (
                source.path,
                BandName(band.before if band else plain_words(source.name), "browse", ""),
            )


def _fits(file: str, role: BandName, owner: Source) -> bool:
    """Whether a file's header bears out a sensor's word in its name, such as snow or SR.

    Such a word may as well name another scene, which has colours or lies elsewhere.
    """
    if role.band in MASKS or role.band in TABLE.any_sensor.extras:
        return True
    own, owners = read_header(file), read_header(owner.layers[0])
    if not (own and owners and own.grid and owners.grid):
        return True
    is_picture = any(role.band in sensor.pictures for sensor in TABLE.sensors)
    return own.shows_same_ground(owners) and (own.bands < 3 or is_picture)


def _is_named_after(role: BandName, owner: Source, owners_role: BandName | None) -> bool:
    """Whether a file's name makes it the mask or an extra of a scene whose name begins alike."""
    stem = stem_of(owner.layers[0])
    name, band, clues = plain_words(stem), find_band(stem), words(owner.name, stem)
    exact = role.before == name or bool(band and role.before == band.before)
    if owners_role and owners_role.band in MASKS:
        return False
    if role.band in MASKS:  # What follows the mask's name may be a date.
        return (exact or bool(role.before)) and set(role.after.split()) <= set(clues.split())
    if role.band in TABLE.any_sensor.extras and not (role.before or role.after or owners_role):
        return True  # A bare preview.jpg goes with any image in its folder.
    if not (role.before or owner.layers[1:]):  # B1 and B9 may be tiles of a lettered grid.
        return False
    sensors = sensors_named(clues) if role.before else TABLE.sensors
    extras = extras_of(sensors)
    if owners_role and owners_role.band in extras and len(owners_role.before) <= len(role.before):
        return False  # One extra is not another's.
    shared = len(role.before) + len(role.after) * name.endswith(role.after)
    return role.band in extras and (exact or shared >= PRODUCT_ID_LENGTH)
