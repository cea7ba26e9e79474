"""Deciding from a sample how a scene is read: its kind, its three bands and their scaling."""

import numpy as np

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery import radiometry
from rsretrieval_gui.imagery.bands import (
    colour_bands,
    likely_roles,
    radar_bands,
    radar_roles,
    role_of,
)
from rsretrieval_gui.imagery.kinds import guess_kind, is_iq
from rsretrieval_gui.imagery.sampling import RasterSample
from rsretrieval_gui.imagery.scaling import Scaling, magnitude
from rsretrieval_gui.imagery.scene import Bands, Kind


def guessed_kind(sample: RasterSample) -> Kind:
    return guess_kind(sample.own_values, sample.windows, sample.roles, sample.clues)


def decide(
    sample: RasterSample, path: str, kind: Kind | None, chosen: Bands | None
) -> tuple[Kind, Bands, Scaling]:
    """The kind, the bands and the analysis scaling. What the user gave overrides the guess."""
    if kind not in (None, "optical", "sar", "other"):
        raise RetrievalError(f"'{kind}' is not a kind of scene: use optical, sar or other.")
    if chosen and (len(chosen) != 3 or not all(1 <= band <= sample.band_count for band in chosen)):
        raise RetrievalError(
            f"Could not use bands {', '.join(map(str, chosen))} of {path}: give three band "
            f"numbers from 1 to {sample.band_count}."
        )
    if sample.paletted:
        return kind or "other", (1, 1, 1), Scaling("palette")
    own, kind = sample.own_values, kind or guessed_kind(sample)
    iq = kind == "sar" and len(sample.roles) in (2, 4, 8) and is_iq(own)
    roles = (radar_roles if kind == "sar" else likely_roles)(sample.roles, own)
    red, green, blue = chosen or (radar_bands(roles, iq) if kind == "sar" else colour_bands(roles))
    bands = red, green, blue
    if sample.dtype == "uint8":
        return kind, bands, Scaling()

    channels = []
    for band in bands:
        values = magnitude(sample.values, sample.bands, band, iq).astype(float)
        role = role_of(band, roles)
        evidence = values if values.size else np.ones(1)
        channels.append(radiometry.Channel(evidence, role, *sample.calibration[band - 1]))
    if kind == "sar":
        amplitude = iq or "complex" in sample.dtype
        amplitude |= sample.dtype == "uint16" and sample.calibration[0] == (1, 0)
        return (
            kind,
            bands,
            radiometry.radar_scaling(channels, sample.clues, amplitude=amplitude, iq=iq),
        )
    if kind == "optical":
        return kind, bands, radiometry.optical_scaling(channels, sample.clues)
    return kind, bands, radiometry.thematic_scaling(channels)
