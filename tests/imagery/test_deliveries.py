"""Generated products: what belongs together, and how its numbers become a picture."""

import shutil
import tarfile
import zipfile

import numpy as np
import pytest
import rasterio

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery import Reader, check_source, describe, discover

LANDSAT = "LC08_L2SP_016037_20200813_20200919_02_T1"


def picture(scene):
    with Reader(scene) as reader:
        return reader.read(scene.box)


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def maxar(save, folder, product, data):
    """A delivery cut into a left and a right part."""
    stem, (_, rows, cols) = f"{folder}/05MAR14103015-{product}{{}}-0540_01_P001", data.shape
    til = ["numTiles = 2;"]
    for part in (1, 2):
        left = (part - 1) * cols // 2
        grid = rasterio.Affine(2, 0, 500_000 + 2 * left, 0, -2, 5_000_000)
        path = save(
            stem.format(f"_R1C{part}") + ".TIF",
            data[..., left : left + cols // 2],
            transform=grid,
            photometric="RGB" if len(data) > 1 else "MINISBLACK",
        )
        til += [
            f"BEGIN_GROUP = TILE_{part}",
            f'filename = "{path.name}";',
            f"ULColOffset = {left};\nULRowOffset = 0;",
            f"LRColOffset = {left + cols // 2 - 1};\nLRRowOffset = {rows - 1};",
            f"END_GROUP = TILE_{part}",
        ]
    base = path.with_name(stem.format("").split("/")[-1])
    base.with_suffix(".TIL").write_text("\n".join([*til, "END;\n"]))
    base.with_suffix(".IMD").write_text(
        f"numRows = {rows};\nnumColumns = {cols};\nbitsPerPixel = 16;\nBEGIN_GROUP = IMAGE_1\n"
        'satId = "QB02";\nfirstLineTime = 2005-03-14T10:30:15.000000Z;\nEND_GROUP = IMAGE_1\nEND;\n'
    )
    base.with_suffix(".RPB").write_text('satId = "QB02";\nEND;\n')
    base.with_name(base.name + "-BROWSE.JPG").write_bytes(b"")
    return base.with_suffix(".TIL")


@pytest.mark.parametrize("dtype", ["uint16", "uint32"])
def test_a_quickbird_delivery_is_a_pan_and_a_multispectral_scene(save, ground, tmp_path, dtype):
    data = (ground(4) * 2047).astype(dtype)
    til = maxar(save, "order/MUL", "M2AS", data)
    maxar(save, "order/PAN", "P2AS", data[:1])
    (colour, pan), skipped = discover([tmp_path / "order"])
    assert not skipped
    assert (colour.width, colour.bands, colour.rgb_bands) == (128, 4, (3, 2, 1))
    assert (pan.kind, pan.bands, pan.date) == ("optical", 1, "2005-03-14")
    assert colour.georef.transform == (2, 0, 500_000, 0, -2, 5_000_000)
    rgb = picture(colour).rgb
    assert correlation(rgb[0], data[2]) > 0.98
    assert np.ptp(rgb) > 180
    for way_in in (til.parent, til.with_suffix(".IMD"), next(til.parent.glob("*R1C2*"))):
        assert describe(way_in).fingerprint == colour.fingerprint
    assert discover(til.parent.glob("*P001.*"))[1] == []
    assert len(discover(til.parent.glob("*P001.*"))[0]) == 1


def test_a_delivery_that_lacks_a_part_is_refused(save, ground):
    til = maxar(save, "MUL", "M2AS", (ground(4) * 2047).astype("uint16"))
    scene = describe(til)
    next(til.parent.glob("*R1C2*")).unlink()
    assert check_source(scene) == "missing"
    with pytest.raises(RetrievalError, match="R1C2"):
        describe(til)


@pytest.mark.parametrize(
    ("name", "bands"), [(LANDSAT, (4, 3, 2)), (LANDSAT.replace("LC08", "LT05"), (3, 2, 1))]
)
@pytest.mark.parametrize("packed", [False, True])
def test_landsat_bands_are_one_scene(save, ground, tmp_path, name, bands, packed):
    data = ((ground(5) * 0.3 + 0.2) / 2.75e-5).astype("uint16")
    for band, plane in enumerate(data, 1):
        save(f"in/{name}_SR_B{band}.TIF", plane[None])
    save(f"in/{name}_QA_PIXEL.TIF", data[:1])
    (tmp_path / f"in/{name}_MTL.txt").write_text("GROUP = LANDSAT_METADATA_FILE\nEND\n")
    path = tmp_path / "in"
    if packed:
        path = tmp_path / "download.tar"
        with tarfile.open(path, "w") as tar:
            tar.add(tmp_path / "in", ".")
    scene = describe(path)
    assert (scene.name, scene.bands, scene.rgb_bands, scene.date) == (name, 5, bands, "2020-08-13")
    assert correlation(picture(scene).rgb[0], data[bands[0] - 1]) > 0.98
    assert describe(path / f"{name}_MTL.txt").fingerprint == scene.fingerprint
    assert len(discover([path / f"{name}_SR_B{band}.TIF" for band in (2, 3)])[0]) == 1


@pytest.fixture
def echo(ground):
    """Single-look complex echoes (4, row, col) with a mean power near -12 dB."""
    normal = np.random.default_rng(1).normal(size=(2, 4, 96, 128))
    power = 10 ** (ground(4) * 2 - 2.2)
    return (np.sqrt(power / 2) * (normal[0] + 1j * normal[1])).astype("complex64")


FORMS = {
    "amplitude": lambda z: np.abs(z),
    "power": lambda z: np.abs(z) ** 2,
    "decibels": lambda z: 20 * np.log10(np.abs(z)),
    "complex": lambda z: z,
    "iq": lambda z: np.concatenate([z.real, z.imag]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_unnamed_sar_gives_the_same_decibels(save, echo, form):
    data = FORMS[form](echo[:1]).copy()
    data[:, :10] = np.nan
    scene = describe(save("a.tif", data))
    rgb, valid = picture(scene)
    expected = np.clip((20 * np.log10(np.abs(echo[0])) + 25) / 27, 0, 1) * 255
    assert scene.kind == "sar"
    assert not valid[:10].any()
    assert valid[10:].all()
    assert np.abs(rgb - expected)[:, 10:].max() < 1


def test_uncalibrated_sar_is_independent_of_its_gain(save, echo):
    dim, bright = (
        picture(describe(save(f"{gain}.tif", (np.abs(echo[:1]) * gain).astype("uint16") + 1))).rgb
        for gain in (3000, 30000)
    )
    assert np.abs(dim.astype(int) - bright).mean() < 2
    assert correlation(dim[0], np.log(np.abs(echo[0]))) > 0.98


@pytest.mark.parametrize(
    ("names", "bands"), [((), (1, 2, 4)), (("VV", "HH", "VH", "HV"), (1, 3, 2))]
)
def test_four_polarisations(save, echo, names, bands):
    scene = describe(save("a.tif", np.abs(echo) ** 2, names=names))
    assert (scene.kind, scene.rgb_bands) == ("sar", bands)


def test_a_difference_only_in_the_second_polarisation_shows(save, echo):
    power = np.abs(echo[:2]) ** 2
    for name, plane in zip(("VV", "VH"), power, strict=True):
        save(f"before_{name}.tif", plane[None])
    power[1, :20] /= 10
    for name, plane in zip(("VV", "VH"), power, strict=True):
        path = save(f"after_{name}.tif", plane[None])
    before, after = (picture(describe(p)).rgb for p in (path.with_name("before_VV.tif"), path))
    assert (before[1, :20] - after[1, :20].astype(int)).mean() > 40
    assert (before[:, 20:] == after[:, 20:]).all()


def test_infrared_shows_once_it_is_chosen(save, ground):
    data = (ground(4) * 1000).astype("uint16")
    data[3, :20] += 1000
    path = save("a.tif", data)
    natural, infrared = describe(path), describe(path, rgb_bands=(4, 3, 2))
    red = picture(infrared).rgb[0]
    assert red[:20].min() > red[20:].max()
    assert natural.fingerprint != infrared.fingerprint
    with pytest.raises(RetrievalError, match=r"a\.tif.*1 to 4"):
        describe(path, rgb_bands=(5, 3, 2))


@pytest.mark.parametrize("name", ["rgb.tif", "grd.tif"])
def test_open_sea_is_not_stretched_into_noise(save, name):
    sea = np.random.default_rng(0).normal(200, 2, (3 if name == "rgb.tif" else 1, 64, 64))
    assert picture(describe(save(name, sea.astype("uint16")))).rgb.std() < 8


def test_reflectance_has_one_scaling_whatever_the_scene_shows(save, ground):
    dark, bright = (describe(save(f"{top}.tif", ground().astype("f4") * top)) for top in (0.1, 0.3))
    assert dark.scaling == bright.scaling


def test_bands_are_found_by_name_or_wavelength(save, ground):
    data = (ground(5) * 2000).astype("uint16")
    named = save("a.tif", data, names=("Red edge", "NIR", "Blue", "Red", "Green"))
    assert describe(named).rgb_bands == (4, 5, 3)
    with rasterio.open(measured := save("b.tif", data), "r+") as file:
        for band, micrometres in enumerate((0.4, 0.48, 0.52, 0.56, 0.66), 1):
            file.update_tags(band, wavelength=micrometres)
    assert describe(measured).rgb_bands == (5, 4, 2)


@pytest.mark.parametrize(
    ("name", "date"),
    [
        ("site_2021-03-04.tif", "2021-03-04"),
        ("S1A_20230809T020729.tif", "2023-08-09"),
        ("19DEC31235959-P1BS.tif", "2019-12-31"),
        ("tile_20211399_2020010199.tif", None),
        ("tile_500000_2020250.tif", None),
    ],
)
def test_the_date_in_a_name(save, photo, name, date):
    assert describe(save(name, photo)).date == date


def test_a_dropped_folder_gives_its_scenes_and_names_the_rest(save, photo, tmp_path):
    first = save("drop/a.tif", photo)
    save("drop/deep/b.raw", photo, driver="ENVI")
    with zipfile.ZipFile(tmp_path / "drop/two.zip", "w") as archive:
        archive.write(first, "c.tif")
        archive.write(first, "x/d.tif")
    for name in ("a.tfw", "a.tif.aux.xml", ".DS_Store", "notes.txt", "broken.tif"):
        (tmp_path / "drop" / name).write_text("text")
    scenes, skipped = discover([tmp_path / "drop", tmp_path / "absent.tif", first])
    assert [scene.name for scene in scenes] == ["a", "b", "c", "d"]
    assert all(describe(scene.path) == scene for scene in scenes)
    assert all((picture(scene).rgb == photo).all() for scene in scenes)
    for name, message in zip(("broken.tif", "notes.txt", "absent.tif"), skipped, strict=True):
        assert name in message
    shutil.rmtree(tmp_path / "drop/deep")
    with pytest.raises(RetrievalError, match="holds 2 scenes"):
        describe(tmp_path / "drop/two.zip")
