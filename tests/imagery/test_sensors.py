"""Generated deliveries of each provider: their bands, masks, browse pictures and dates."""

import json
import shutil
import zipfile

import h5py
import numpy as np
import pytest
from PIL import Image
from rasterio import CRS, Affine

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery import Reader, check_source, describe, discover

LANDSAT = "LC09_L2SP_041036_20230513_20230515_02_T1"
PLANET = "20230513_183609_12_24a4_3B"
GRANULE = "T11SMT_20230513T183609"
ENMAP = "ENMAP01-____L2A-DT0000051064_20230513T023506Z_013_V010402_20240408T193411Z"
ASF = "S1A_IW_20230513T015001_DVP_RTC30_G_gpuned_1A2B"
OPERA = "OPERA_L2_RTC-S1_T071-151226-IW2_20230513T015001Z_20230928T203216Z_S1A_30_v1.0"


def picture(scene):
    with Reader(scene) as reader:
        return reader.read(scene.box)


def shows(scene, planes):
    """Whether red, green and blue are these planes."""
    rgb, valid = picture(scene)
    pairs = zip(rgb, planes, strict=True)
    return all(np.corrcoef(ours[valid], theirs[valid])[0, 1] > 0.97 for ours, theirs in pairs)


def grid(metres):
    return Affine(metres, 0, 500_000, 0, -metres, 5_000_000)


@pytest.fixture
def counts(ground):
    return lambda bands: (ground(bands) * 2000 + 1000).astype("uint16")


@pytest.mark.parametrize(
    ("file", "names", "bands"),
    [
        ("a", "B2 B3 B4", (3, 2, 1)),
        ("a", "B8 B4 B2 B3", (2, 4, 3)),
        ("a", "B04_median B03_median B02_median B08_median", (1, 2, 3)),
        ("a", "B1 B11 B12 B2 B3 B4 B8A", (6, 5, 4)),
        ("a", "SR_B2 SR_B3 SR_B4 SR_B5", (3, 2, 1)),
        ("a", "B7 B5 B4 B3 B2 B1", (4, 5, 6)),
        ("a", "B3 B4 B8", (3, 2, 1)),
        ("a", "B0 B1 B2 B3", (3, 2, 1)),
        ("a", "N B G R", (4, 3, 2)),
        ("a", "sur_refl_b01 sur_refl_b02 sur_refl_b03 sur_refl_b04", (1, 4, 3)),
        ("a", "850nm 660nm 470nm 550nm", (2, 4, 3)),
        ("landsat5", "B1 B2 B3 B4", (3, 2, 1)),
        ("sentinel2", "b1 b2 b3", (1, 2, 3)),
        ("a", "Band_1 Band_2 Band_3", (1, 2, 3)),
        ("a", "angle VH VV", (3, 2, 3)),
        ("a", "SR_B1 SR_B2 SR_B3 SR_B4 SR_B5 ST_B6 SR_B7", (3, 2, 1)),
        ("a", "B1 B2 B3 B4 B5 B6_VCID_1 B6_VCID_2 B7 B8", (3, 2, 1)),
        ("a", "B2 B3 B4 TCI_R TCI_G TCI_B", (3, 2, 1)),
        ("a", "SR_B1 SR_B2 SR_B3 SR_B4 SR_B5 SR_B6", (4, 3, 2)),
        ("a", "B01 B02 B3N", (3, 2, 1)),
        ("a", "Near_Infra-Red Red Green Blue", (2, 3, 4)),
    ],
)
def test_named_bands_in_any_order(save, counts, file, names, bands):
    path = save(f"{file}.tif", counts(len(names.split())), names=names.split())
    assert describe(path).rgb_bands == bands


@pytest.mark.parametrize(
    ("name", "count", "bands"),
    [
        (f"{PLANET}_AnalyticMS_8b", 8, (6, 4, 2)),
        (f"{PLANET}_AnalyticMS", 4, (3, 2, 1)),
        ("20230513_183609_ssc4_u0001_pansharpened", 4, (3, 2, 1)),
        ("3363308_2023-05-13_RE4_3A_Analytic", 5, (3, 2, 1)),
        ("23MAY13183609-M2AS-0540_01_P001", 8, (5, 3, 2)),
        ("IMG_SPOT6_MS_202305131836090_ORT_1234567101_R1C1", 4, (1, 2, 3)),
        ("IMG_PNEO3_202305131836090_MS-FS_ORT_PWOI_1", 6, (1, 2, 3)),
        ("GF6_WFV_E113.2_N23.1_20230513_L1A1120318562-1", 8, (3, 2, 1)),
        ("m_3411861_se_11_060_20230513", 4, (1, 2, 3)),
        ("MOD09GA.A2023133.h08v05.061", 7, (1, 4, 3)),
        (f"{ENMAP}-SPECTRAL_IMAGE", 224, (46, 29, 14)),
        ("cube_2023-05-13", 61, (26, 16, 9)),
    ],
)
def test_unnamed_bands_are_in_their_providers_order(save, counts, name, count, bands):
    scene = describe(save(f"{name}.tif", np.resize(counts(4), (count, 96, 128))))
    assert (scene.kind, scene.rgb_bands, scene.date) == ("optical", bands, "2023-05-13")


@pytest.mark.parametrize(
    ("form", "bands", "extras", "name"),
    [
        ("{}.tif", "B04 B03 B02 B08", "TCI AOT thumbnail", "item"),
        ("{}.tif", "red green blue nir08", "visual", "item"),
        ("download.{}.tif", "B4 B3 B2", "", "download"),
        (f"{GRANULE}_{{}}_10m.jp2", "B04 B03 B02", "TCI WVP", GRANULE),
        (f"{LANDSAT}_{{}}.TIF", "SR_B4 SR_B3 SR_B2", "ST_B10 QA_RADSAT SR_QA_AEROSOL", LANDSAT),
        ("LT05_L1TP_041036_19900513_{}.TIF", "B3 B2 B1", "B6", "LT05_L1TP_041036_19900513"),
        ("HLS.L30.T11SMT.v2.0.{}.tif", "B04 B03 B02 B01", "SZA", "HLS.L30.T11SMT.v2.0"),
        ("Sentinel-2_L2A_{}_(Raw).tiff", "B04 B03 B02", "", "Sentinel-2_L2A_(Raw)"),
        (f"{ASF}_{{}}.tif", "VV VH", "ls_map inc_map dem rgb area", ASF),
        (f"{OPERA}_{{}}.tif", "VV VH", "mask BROWSE", OPERA),
    ],
)
def test_a_file_for_each_band_is_one_scene(save, counts, tmp_path, form, bands, extras, name):
    planes = counts(len(bands.split()))
    files = [
        save("item/" + form.format(band), planes[number % len(planes), None])
        for number, band in enumerate(f"{bands} {extras}".split())
    ]
    Image.new("RGB", (8, 8)).save(files[0].with_name(f"{name}.jpg"))
    (scene,), skipped = discover([tmp_path / "item"])
    assert (scene.name, scene.bands, skipped) == (name, len(planes), [])
    assert shows(scene, planes[[0, 1, 2 % len(planes)]])
    assert describe(files[0]).fingerprint == scene.fingerprint
    assert [found.fingerprint for found in discover(files)[0]] == [scene.fingerprint]


def test_each_date_of_a_series_is_a_scene(save, counts, tmp_path):
    for day in ("2023133", "2023134"):
        for band in ("B02", "B03", "B04"):
            save(f"in/HLSS30.020_{band}_doy{day}_aid0001.tif", counts(1))
    scenes = discover([tmp_path / "in"])[0]
    assert [(scene.bands, scene.date) for scene in scenes] == [(3, "2023-05-13"), (3, "2023-05-14")]


def test_files_that_are_only_named_like_bands_or_extras_stay_scenes(save, photo, tmp_path):
    for name, metres in (("red_lake", 2), ("green_lake", 5), ("S2A_snow", 7), ("S2A_clear", 9)):
        save(f"in/{name}.tif", photo[:1], transform=grid(metres))
    assert len(discover([tmp_path / "in"])[0]) == 4


def test_coarser_bands_follow_the_finest_and_lie_on_them(save, counts, tmp_path):
    planes = counts(4)
    for band, plane in zip(("B04", "B03", "B02", "B11"), planes, strict=True):
        coarse = save(f"in/R20m/{band}.tif", plane[None, ::2, ::2], transform=grid(4))
        if band != "B11":
            save(f"in/R10m/{band}.tif", plane[None])
    scene = describe(coarse, rgb_bands=(4, 3, 2))
    assert (scene.name, scene.width, scene.bands) == ("in", 128, 4)
    assert shows(scene, planes[[3, 0, 1]])
    with Reader(scene) as reader:
        part = reader.read(scene.box._replace(col=31, row=17, width=40, height=40)).rgb
    assert (part == picture(scene).rgb[:, 17:57, 31:71]).all()


@pytest.mark.parametrize(
    ("image", "mask", "clear", "marked"),
    [
        (f"{LANDSAT}_SR_{{}}", f"{LANDSAT}_QA_PIXEL", (21824, 30048), (22280, 1)),
        ("HLS.S30.T11SMT.v2.0.{}", "HLS.S30.T11SMT.v2.0.Fmask", (64, 16), (66, 255)),
        (f"{GRANULE}_{{}}_10m", f"{GRANULE}_SCL_20m", (4, 11), (9, 0)),
        ("{}", "SCL", (5, 3), (8, 1)),
        (f"{PLANET}_AnalyticMS", f"{PLANET}_AnalyticMS_DN_udm", (0, 4), (2, 1)),
        (f"{ENMAP}-SPECTRAL_IMAGE", f"{ENMAP}-QL_QUALITY_CLOUD", (0, 0), (1, 1)),
    ],
)
def test_a_providers_mask_applies(save, counts, tmp_path, image, mask, clear, marked):
    for band in ("B2", "B3", "B4"):
        save(f"in/{image.format(band)}.tif", counts(1 if "{}" in image else 4))
    codes = np.repeat(np.array([*clear, *marked], "uint16"), 12)[None, :, None].repeat(64, 2)
    mask = save(f"in/{mask}.tif", codes, transform=grid(4))
    (scene,), skipped = discover([tmp_path / "in"])
    assert (picture(scene).valid == (np.arange(96) < 48)[:, None]).all()
    assert (scene.valid_fraction, skipped) == (0.5, [])
    assert describe(mask).fingerprint == describe(scene.path).fingerprint == scene.fingerprint
    mask.unlink()
    assert check_source(scene) == "changed"


def test_each_planet_scene_has_its_own_mask_and_the_newer_form_counts(save, counts, tmp_path):
    for name, rows in ((PLANET, 24), (PLANET.replace("609", "611"), 48)):
        udm2 = np.zeros((8, 96, 128), "uint8")
        udm2[5, :rows] = udm2[1, rows:] = 1
        save(f"in/{name}_AnalyticMS_SR_8b_clip.tif", counts(8))
        save(f"in/{name}_udm2_clip.tif", udm2)
        save(f"in/{name}_AnalyticMS_8b_DN_udm_clip.tif", np.full((1, 96, 128), 2, "uint8"))
    scenes = discover([tmp_path / "in"])[0]
    assert [scene.valid_fraction for scene in scenes] == [0.75, 0.5]
    assert describe(scenes[1].path) == scenes[1]


def test_a_band_and_a_mask_that_come_later_join_their_scene(save, counts, new_project, tint):
    project = new_project(features=tint)
    codes = np.repeat(np.uint16([1, 21824]), 48)[None, :, None].repeat(128, 2)
    for name in ("SR_B2", "SR_B3", "SR_B4", "QA_PIXEL"):
        project.add(save(f"in/{LANDSAT}_{name}.TIF", codes if "QA" in name else counts(1)).parent)
    (scene,) = project.scenes.values()
    assert (scene.rgb_bands, scene.valid_fraction) == ((3, 2, 1), 0.5)


def test_a_mask_among_the_bands_applies(save, counts):
    data = counts(4).astype("float32")
    data[3, :24], data[3, 24:] = 1024, 2048
    assert describe(save("a.tif", data, names=("B4", "B3", "B2", "QA60"))).valid_fraction == 0.75


def test_a_mask_that_was_averaged_is_not_used(save, counts):
    assert describe(save("a.tif", counts(4), names=("B4", "B3", "B2", "QA60"))).valid_fraction == 1


def test_a_mask_of_other_ground_is_not_used(save, counts):
    path = save(f"{PLANET}_AnalyticMS.tif", counts(4))
    save(f"{PLANET}_udm.tif", np.full((1, 96, 128), 2, "uint8"), transform=grid(9))
    assert describe(path).valid_fraction == 1
    assert "is not used" in describe(path).notes[0]


def test_snap_products_and_sentinel_1_measurements(save, ground, tmp_path):
    power = (10 ** (ground(2) * 2 - 2.2)).astype("float32") * np.float32([[[1]], [[0.2]]])
    (tmp_path / "x.data").mkdir()
    (tmp_path / "x.dim").write_text("<Dimap_Document/>")
    for number, (name, plane) in enumerate(zip(("VV", "VH"), power, strict=True), 1):
        band = save(f"x.data/Sigma0_{name}.img", plane[None], driver="ENVI")
        stem = f"s1a-iw-grd-{name.lower()}-20230513t015001-20230513t015026-048512-05d5c1"
        save(f"m/{stem}-00{number}.tiff", plane[None])
    for derived in ("elevation", "Sigma0_VH_db", "Sigma0_VV_db"):
        save(f"x.data/{derived}.img", np.log10(power[:1]), driver="ENVI")
    unnamed = save("subset_Orb_Cal_TC_sar.tif", power[::-1])
    for path in (tmp_path / "x.dim", band, band.parent, tmp_path / "m", unnamed):
        scene = describe(path)
        assert (scene.kind, scene.bands) == ("sar", 2)
        assert shows(scene, np.log(power[[0, 1, 0]]))
    assert len(discover([tmp_path])[0]) == 3


def write_netcdf(path, variables, axes):
    with h5py.File(path, "w") as file:
        file.attrs["Conventions"] = np.bytes_("CF-1.8")
        for name, (values, units) in axes.items():
            file.create_dataset(name, data=values).make_scale(name)
            file[name].attrs["units"] = np.bytes_(units)
        for name, values in variables.items():
            for dimension, axis in zip(
                file.create_dataset(name, data=values).dims, axes, strict=False
            ):
                dimension.attach_scale(file[axis])
    return path


def test_netcdf_variables_are_bands_on_their_latitudes_and_dates(counts, tmp_path):
    planes, classes = counts(3), np.full((1, 96, 128), 4, "uint8")
    classes[:, :24] = 9
    axes = {
        "time": ([36.5], "hours since 2023-05-12 00:00:00"),
        "lat": (50.048 - np.arange(96) / 1000, "degrees_north"),
        "lon": (9.936 + np.arange(128) / 1000, "degrees_east"),
    }
    variables = dict(zip(("B04", "B03", "B02"), planes[:, None], strict=True)) | {"SCL": classes}
    scene = describe(write_netcdf(tmp_path / "cube.nc", variables, axes))
    assert (scene.rgb_bands, scene.date, scene.valid_fraction) == ((3, 2, 1), "2023-05-13", 0.75)
    assert scene.center_lonlat == pytest.approx((10, 50), abs=1e-6)
    assert shows(scene, planes)


@pytest.mark.parametrize(("names", "kind"), [("B04 B03 B02", "optical"), ("VV", "sar")])
def test_later_dates_are_not_shown_as_colours(ground, tmp_path, names, kind):
    cube = np.array([ground(len(names.split()), seed=day) for day in range(3)], "float32") / 4
    axes = {
        "time": ([132, 140, 150], "days since 2023-01-01"),
        "lat": (50 - np.arange(96) / 1000, "degrees_north"),
        "lon": (10 + np.arange(128) / 1000, "degrees_east"),
    }
    variables = dict(zip(names.split(), cube.swapaxes(0, 1), strict=True))
    scene = describe(write_netcdf(tmp_path / "cube.nc", variables, axes))
    assert (scene.kind, scene.date) == (kind, "2023-05-13")
    assert scene.notes == ("The file holds 3 dates. The first is shown.",)
    assert shows(scene, np.resize(cube[0] if kind == "optical" else np.log(cube[0]), (3, 96, 128)))


def test_netcdf_wavelengths_on_an_axis_or_on_each_variable(counts, tmp_path):
    planes, wavelengths = counts(3), [490, 560, 665]
    axes = {"y": (-np.arange(96), "m"), "x": (np.arange(128), "m")}
    cube = write_netcdf(tmp_path / "a.nc", {"rho": planes}, {"band": (wavelengths, "nm")} | axes)
    variables = {f"rhos_{nm}": plane for nm, plane in zip(wavelengths, planes, strict=True)}
    with h5py.File(loose := write_netcdf(tmp_path / "b.nc", variables, axes), "r+") as file:
        for nm in wavelengths:
            file[f"rhos_{nm}"].attrs["wavelength"] = nm
    assert describe(cube).rgb_bands == describe(loose).rgb_bands == (3, 2, 1)


@pytest.mark.parametrize(("root", "base"), [("a.zarr", "."), (".", "a.zarr")])
def test_a_zipped_zarr_store_in_a_folder(save, photo, tmp_path, root, base):
    unpacked = describe(save("a.zarr", photo, driver="Zarr"))
    shutil.make_archive(tmp_path / "download/a", "zip", tmp_path / root, base)
    for scene in (describe(tmp_path / "download"), *discover([tmp_path / "download"])[0]):
        assert scene.center_lonlat == unpacked.center_lonlat
        assert (picture(scene).rgb == photo).all()


def test_emit_lists_its_wavelengths(counts, tmp_path):
    cube = np.resize(counts(3), (31, 96, 128)).transpose(1, 2, 0).astype("float32") / 1e4
    axes = dict(zip(("downtrack", "crosstrack", "bands"), cube.shape, strict=True))
    axes = {name: (np.arange(size), "1") for name, size in axes.items()}
    path = write_netcdf(tmp_path / "EMIT_L2A_RFL_001.nc", {"reflectance": cube}, axes)
    with h5py.File(path, "r+") as file:
        file["sensor_band_parameters/wavelengths"] = 380 + 25.0 * np.arange(31)
        file["sensor_band_parameters/wavelengths"].dims[0].attach_scale(file["bands"])
    assert describe(path).rgb_bands == (12, 8, 5)


@pytest.mark.parametrize("name", ["a.zarr", "a.mbtiles", "a.png"])
def test_zarr_mbtiles_and_a_prj_give_a_position(save, ground, tmp_path, name):
    photo = (ground(3, 256, 256) * 255).astype("uint8")
    metres = 2 * 20037508.342789244 / 2**22
    place = {"crs": "EPSG:3857", "transform": Affine(metres, 0, 0, 0, -metres, 256 * metres)}
    if name == "a.png":
        path = save(f"in/{name}", photo, place=place, crs=None, driver="PNG")
        path.with_suffix(".prj").write_text(CRS.from_epsg(3857).to_wkt(version="WKT1_ESRI"))
    else:
        path = save(f"in/{name}", photo, place=place, driver=name[2:])
    (scene,), skipped = discover([tmp_path / "in"])
    assert (scene, skipped, check_source(scene)) == (describe(path), [], "ok")
    assert scene.center_lonlat == pytest.approx((0.011029, 0.010943), abs=1e-5)
    assert (picture(scene).rgb == photo).all()


@pytest.mark.parametrize("packing", ["zip", "tar"])
def test_a_prj_in_an_archive(photo, tmp_path, packing):
    (folder := tmp_path / "in").mkdir()
    Image.fromarray(photo.transpose(1, 2, 0)).save(folder / "a.jpg")
    (folder / "a.jgw").write_text("2\n0\n0\n-2\n499872\n96\n")
    (folder / "a.prj").write_text(CRS.from_epsg(32633).to_wkt(version="WKT1_ESRI"))
    scene = describe(shutil.make_archive(tmp_path / "download", packing, folder))
    assert scene.center_lonlat == pytest.approx((15, 0), abs=1e-7)


def test_a_zarr_array_for_each_band(counts, tmp_path):
    planes = counts(3)
    for name, plane in zip(("red", "green", "blue"), planes, strict=True):
        (array := tmp_path / "cube.zarr" / name).mkdir(parents=True)
        layout = {"zarr_format": 2, "shape": plane.shape, "chunks": plane.shape, "dtype": "<u2"}
        plain = {"compressor": None, "fill_value": None, "filters": None, "order": "C"}
        (array / ".zarray").write_text(json.dumps(layout | plain))
        plane.tofile(array / "0.0")
    (array.parent / ".zgroup").write_text('{"zarr_format": 2}')
    assert shows(scene := describe(array.parent), planes)
    planes[0].tofile(array / "0.0")
    assert check_source(scene) == "changed"


def test_bands_in_a_zip(save, counts, tmp_path):
    planes = counts(3)
    with zipfile.ZipFile(tmp_path / "download.zip", "w") as archive:
        for band, plane in zip(("B4", "B3", "B2"), planes, strict=True):
            archive.write(save("band.tif", plane[None]), f"x.{band}.tif")
    (scene,), _ = discover([tmp_path / "download.zip"])
    assert shows(scene, planes)


@pytest.mark.parametrize(
    "name",
    [
        "HLS.S30.T11SMT.2023133T183609",
        "LC80410362023133LGN00",
        "Sigma0_13May2023",
        "A2023133.h08v05",
        "site_DOY2023133",
        "site_2023_doy133",
        "site_2023133",
        "a_202305131836",
    ],
)
def test_the_forms_of_a_date(save, photo, name):
    assert describe(save(f"{name}.tif", photo)).date == "2023-05-13"


@pytest.mark.parametrize("progressive", [False, True])
def test_a_padded_jpeg_opens_and_a_cut_one_does_not(photo, tmp_path, progressive):
    Image.fromarray(photo.transpose(1, 2, 0)).save(
        path := tmp_path / "a.jpg", progressive=progressive
    )
    whole, expected = path.read_bytes(), picture(describe(path)).rgb
    padded = whole.replace(b"\xff\xc4", b"\0\0\0\xff\xc4", 1)
    for content in (padded, whole[:-2] + bytes(40) + whole[-2:]):
        path.write_bytes(content)
        assert (picture(describe(path)).rgb == expected).all()
    for content in (whole[:-400], padded[:-400], whole[:-100] + whole[-2:]):
        path.write_bytes(content)
        with pytest.raises(RetrievalError, match="cut short"):
            describe(path)


@pytest.mark.parametrize(
    ("form", "bands", "others"),
    [
        ("K3A_20230513183609_L1G_{}.tif", "R G B", "K3A_20230513183609_L1G_br.jpg"),
        ("po_12345_{}_0000000.tif", "red grn blu", "preview.jpg"),
        ("CBERS_4_MUX_20230513_156_109_L4_BAND{}.tif", "7 6 5", ""),
        ("S_L2A_FRE_{}.tif", "B4 B3 B2", "MASKS/S_L2A_CLM_R1.tif S_L2A_QKL_ALL.jpg"),
        (LANDSAT + "_SR_{}.TIF", "B4 B3 B2", f"{LANDSAT}_thumb_large.jpeg {LANDSAT}_SR_stac.json"),
        ("download.{}.tif", "SR_B4 SR_B3 SR_B2", "download.ST_B10.tif download.QA_RADSAT.tif"),
        ("download.{}.tif", "B4 B3 B2", "download.MSK_CLDPRB.tif download.QA10.tif"),
        ("download.{}.tif", "VV VH", "download.angle.tif"),
        ("N34W118_20_sl_{}_F02DAR.tif", "HH HV", "N34W118_20_linci_F02DAR.tif"),
        (OPERA + "_{}.tif", "VV VH", f"{OPERA}.h5 {OPERA}.iso.xml"),
        ("{}.tif", "ortho", "ortho_cloud_mask.tif ortho_ql.jpg quicklook.jpg"),
        ("{}_quad.tif", "350-1229", "350-1229_ortho_udm2.tif 350-1229_provenance_raster.tif"),
        ("10300100E1234500-{}.tif", "ms", "10300100E1234500-clouds.tif"),
        ("IMG_PNEO3_MS-FS_ORT_1_{}_R1C1.TIF", "RGB", "IMG_PNEO3_MS-FS_ORT_1_NED_R1C1.TIF"),
        ("23MAY13183609-M2AS-{}.TIF", "P001", "23MAY13183609-M2AS-P001-BROWSE.JPG"),
    ],
)
def test_a_delivery_is_one_scene_by_its_folder_or_all_its_files(
    save, counts, photo, tmp_path, form, bands, others
):
    names = bands.split()
    planes = counts(len(names))
    files = [save(form.format(n), plane[None]) for n, plane in zip(names, planes, strict=True)]
    for name in others.split():
        files.append(save(name, photo[:1] * 0))
    for dropped in ([tmp_path], files):
        (scene,), skipped = discover(dropped)
        assert (scene.bands, scene.dtype, skipped) == (len(names), "uint16", [])
        assert len(names) < 3 or shows(scene, planes)


def test_imagery_that_is_named_like_a_providers_layer_stays_a_scene(save, photo, tmp_path):
    save("LC08_041036_20230513_TOA.tif", photo)
    save("LC08_041036_20230513_SR.tif", photo)
    save("S2_harbour.tif", photo[:1], transform=grid(10))
    save("S2_harbour_snow.tif", photo[:1], transform=Affine(10, 0, 0, 0, -10, 0))
    assert len(discover([tmp_path])[0]) == 4


@pytest.mark.parametrize(("dtype", "fill"), [("int16", -9999), ("float32", np.nan)])
def test_an_empty_band_that_is_not_shown_does_no_harm(save, counts, dtype, fill):
    planes = counts(4).astype(dtype)
    planes[3] = fill
    scene = describe(save("a.tif", planes, names=["B4", "B3", "B2", "B10"], nodata=fill))
    assert scene.valid_fraction == 1
    assert shows(scene, planes[:3])


def test_the_list_of_an_airbus_delivery_opens_its_products(save, counts, tmp_path):
    save("IMG_PHR1A_MS_001/IMG_PHR1A_MS_ORT_R1C1.TIF", counts(4))
    (volume := tmp_path / "VOL_PHR.XML").write_text("<Dimap_Document/>")
    assert describe(volume).rgb_bands == (1, 2, 3)
    (scene,), skipped = discover([volume])
    assert (scene.bands, skipped) == (4, [])
