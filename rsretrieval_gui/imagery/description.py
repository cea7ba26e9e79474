"""From a source's files to the record of its scene."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from rsretrieval_gui.imagery.band_metadata import bands_per_date
from rsretrieval_gui.imagery.containers import choose_part
from rsretrieval_gui.imagery.dates import find_date
from rsretrieval_gui.imagery.decisions import decide
from rsretrieval_gui.imagery.gdal import files_of, open_dataset, reading, refusing_damaged_jpeg
from rsretrieval_gui.imagery.georef import read_georef
from rsretrieval_gui.imagery.headers import Header, read_header
from rsretrieval_gui.imagery.mosaic import open_raster, placed_in_mosaic
from rsretrieval_gui.imagery.paths import is_url, relative_to
from rsretrieval_gui.imagery.raster import Part, first_part
from rsretrieval_gui.imagery.sampling import RasterSample, sample_raster
from rsretrieval_gui.imagery.scene import READING, Choices, Scene, SourceFingerprint
from rsretrieval_gui.imagery.sources import Source, stem_of
from rsretrieval_gui.imagery.stamps import hash_text, stamp_files
from rsretrieval_gui.imagery.urls import lasting_part, without_secrets

SAMPLE_SIDE = 512


class Description(NamedTuple):
    scene: Scene
    sample: RasterSample
    """What the guesses were made from."""


def describe_source(source: Source, chosen: Choices) -> Description:
    """Makes every guess that `chosen` does not settle."""
    return refusing_damaged_jpeg(source.layers[0], lambda: _describe(source, chosen))


def _describe(source: Source, chosen: Choices) -> Description:
    path, first = source.path, source.layers[0]
    part, notes = choose_part(first)
    masks = source.masks
    if masks and not _fits(masks[0], first, part):
        notes += (
            f"{Path(masks[0]).name} is not used as its mask: it is damaged, or lies elsewhere.",
        )
        masks = ()
    with closing(open_raster(source.layers, part, masks, source.tiles)) as raster:
        with reading(first):
            georef, doubts = read_georef(raster.first)
            files = [file for dataset in raster.datasets for file in files_of(dataset)]
        name = source.name if is_url(path) else f"{source.name} {stem_of(first)}"
        sample = sample_raster(raster, name, chosen.rgb_bands, SAMPLE_SIDE, collar=True)
        if (dates := sample.band_count // bands_per_date(raster)) > 1:
            notes += (f"The file holds {dates} dates. The first is shown.",)
    if source.tiles:
        georef = placed_in_mosaic(georef, source.tiles)
    kind, rgb_bands, scaling = decide(sample, path, chosen.kind, chosen.rgb_bands)
    if not sample.valid_fraction:
        cause = " Its provider's mask may mark it all as cloud." if sample.missing.flags else ""
        notes += (f"The scene seems to hold no valid pixels.{cause}",)
    if is_url(path):
        content = hash_text(lasting_part(path) + sample.values.tobytes().hex())
        stamp = SourceFingerprint((), content, "")
    else:
        stamp = stamp_files(path, source.layers, [*files, *masks])
    scene = Scene(
        name=source.name,
        path=path,
        kind=kind,
        modality=kind,
        width=raster.box.width,
        height=raster.box.height,
        bands=sample.band_count,
        dtype=sample.dtype,
        rgb_bands=rgb_bands,
        valid_fraction=sample.valid_fraction,
        scaling=scaling,
        stamp=stamp,
        missing=sample.missing,
        layers=tuple(relative_to(path, layer) for layer in source.layers),
        part=part,
        masks=tuple(relative_to(path, mask) for mask in masks),
        tiles=source.tiles,
        date=chosen.date or find_date(sample.tags, name),
        georef=georef,
        notes=tuple(map(without_secrets, notes + doubts)),
        chosen=chosen,
        reading=READING,
    )
    return Description(scene, sample)


def _fits(mask: str, image: str, part: Part) -> bool:
    header = read_header(mask)
    with reading(image), closing(open_dataset(image, first_part(part))) as dataset:
        return bool(header and header.shows_same_ground(Header.of(dataset)))
