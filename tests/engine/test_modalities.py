import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image
from rasterio import Affine
from rasterio.transform import array_bounds
from rasterio.warp import Resampling, calculate_default_transform, reproject

from rsretrieval_gui.api import (
    Box,
    Method,
    Offset,
    Query,
    RetrievalError,
    Scope,
    check_differences,
    class_vectors,
    run,
    survey_sites,
)
from rsretrieval_gui.engine.sensors.overlap import Overlap
from rsretrieval_gui.imagery import Reader
from rsretrieval_gui.sample.scenes import CRS, TRANSFORM

OPTICAL, SAR = "simulated_optical", "simulated_sar"
both_ways = pytest.mark.parametrize("way", [("optical", "sar"), ("sar", "optical")], ids="-".join)


@pytest.fixture
def unaligned(default_project, copy_of):
    project = copy_of(default_project)
    project.remove_model(project.models[0].card.name)
    return project


@pytest.fixture
def with_sar(default_project, copy_of):
    """The project with another file in place of its SAR scene."""

    def swap(*paths):
        project = copy_of(default_project)
        project.remove_scene(SAR)
        project.remove_model(project.models[0].card.name)
        project.add(*paths)
        assert not run(project.index()).problems
        return project

    return swap


@both_ways
@pytest.mark.parametrize("name", ["water", "forest", "suburb", "industry"])
def test_a_learned_mapping_needs_no_patches(default_project, query_for, precision, way, name):
    results = default_project.search(query_for(name, *way))
    assert precision(results, name) >= 7 / 8
    assert {hit.transfer for hit in results.hits} == {"learned"}


@both_ways
@pytest.mark.parametrize("features", ["gabor_project", "default_project"])
def test_the_modality_difference_carries_each_class(
    request, features, copy_of, training_patches, query_for, precision, way
):
    project = copy_of(request.getfixturevalue(features))
    project.work = project.work.with_patches(training_patches)
    for name in project.work.classes:
        results = project.search(query_for(name, *way, method=Method(transfer="difference")))
        assert precision(results, name) >= 0.75
        assert {hit.transfer for hit in results.hits} == {f"difference ({name})"}
    assert check_differences(project.snapshot()).scores["tiles_outranked"] > 0.75


def test_the_vectors_are_those_of_the_paper(gabor_project, copy_of, training_patches, query_for):
    project = copy_of(gabor_project)
    patches = [replace(patch, weight=n + 1.0) for n, patch in enumerate(training_patches[:6])]
    project.work = project.work.with_patches(patches).with_query(query_for("industry"))
    vectors = class_vectors(project.snapshot(), "industry", "optical", "sar")
    optical, sar = [1, 3, 5] @ vectors.source.vectors / 9, [2, 4, 6] @ vectors.target.vectors / 12
    assert vectors.transformed == pytest.approx(vectors.query + sar - optical, rel=1e-3, abs=1e-4)


def test_with_no_transfer_there_is_advice_and_no_raw_distance(unaligned, query_for):
    with pytest.raises(RetrievalError, match=r"draw a few training patches.*same ground"):
        unaligned.search(query_for("industry", target="sar"))
    mixed = unaligned.search(query_for("industry", top=500, scope=Scope()))
    assert {hit.tile.scene for hit in mixed.hits} == {OPTICAL}
    assert "To search sar scenes" in mixed.notes[0]
    raw = unaligned.search(query_for("industry", target="sar", method=Method(transfer="none")))
    assert "means little" in raw.notes[0]


def test_patches_stand_in_for_a_mapping_only_for_their_classes(
    unaligned, training_patches, query_for
):
    unaligned.work = unaligned.work.with_patches(training_patches[:6])
    (hit, *_) = unaligned.search(query_for("industry", target="sar")).hits
    assert hit.transfer == "difference (industry)"
    with pytest.raises(RetrievalError, match="draw a few"):
        unaligned.search(query_for("water", target="sar"))


def test_another_crs_and_pixel_size(with_sar, write_scene, pixels, simulated, query_for):
    bounds = array_bounds(2048, 2048, TRANSFORM)
    grid, width, height = calculate_default_transform(
        CRS, "EPSG:32710", 2048, 2048, *bounds, resolution=2.4
    )
    warped, _ = reproject(
        pixels["sar"],
        np.zeros((1, height, width), np.float32),
        src_transform=TRANSFORM,
        src_crs=CRS,
        dst_transform=grid,
        dst_crs="EPSG:32710",
        resampling=Resampling.bilinear,
    )
    project = with_sar(write_scene(SAR, warped, crs="EPSG:32710", transform=grid, nodata=0))
    assert project.models[0].card.scores["recall_at_10"] >= 0.8
    hits = project.search(query_for("industry", target="sar", side=192, top=5)).hits
    assert {hit.tile.box.width for hit in hits} == {128}  # The nearest to 192 px x 1.5 m / 2.4 m.
    places = project.scene(OPTICAL).georef.from_lonlat([hit.lonlat for hit in hits]).astype(int)
    box = hits[0].tile.box
    classes = [simulated.class_at(box._replace(col=c - 64, row=r - 64)) for c, r in places.tolist()]
    assert classes.count("industry") >= 4


def test_an_offset_is_measured_and_can_be_set(with_sar, write_scene, pixels):
    misplaced = Affine.translation(110, -70) @ TRANSFORM
    project = with_sar(write_scene(SAR, pixels["sar"][:, :1536, :1536], transform=misplaced))
    offset = project.offset(OPTICAL, SAR)
    assert (offset.east, offset.north) == pytest.approx((110, -70), abs=10)
    measured = project.models[0].card.scores["recall_at_10"]
    project.work = project.work.with_offset(Offset(SAR, OPTICAL, 200, -200))
    (card,) = run(project.align())
    assert card.offsets == (Offset(OPTICAL, SAR, -200, 200),)
    assert card.scores.get("recall_at_10", 0) < measured


def test_cloud_and_no_data_are_kept_out_of_the_fit(new_project, write_scene, pixels):
    optical, sar = (pixels[name][:, :768, :768].copy() for name in ("optical", "sar"))
    optical[:, :256, :256] = 245
    sar[:, 512:, 512:] = np.nan
    project = new_project(write_scene("optical", optical), write_scene("sar", sar))
    overlap = Overlap(*project.current_index.maps.values())
    windows = overlap.windows(overlap.shared, 2, 1, 10_000)
    clear = overlap.sampled(windows)[1]
    assert not clear[(windows[:, :2] < 8).all(1) | (windows[:, :2] >= 15).all(1)].any()
    assert clear[(windows[:, 0] > 13) & (windows[:, 1] < 13)].all()


def test_scenes_of_unrelated_ground_give_no_mapping(with_sar, write_scene, query_for):
    speckle = np.random.default_rng(0).gamma(4, 0.02, (1, 1280, 1280)).astype(np.float32)
    project = with_sar(write_scene(SAR, speckle))
    assert not project.models[0].card.works
    with pytest.raises(RetrievalError, match="To search sar"):
        project.search(query_for("industry", target="sar"))


def test_a_mapping_serves_another_project_with_no_overlap(
    default_project, new_project, write_scene, pixels, query_for, precision, tmp_path
):
    project = new_project(
        write_scene(OPTICAL, pixels["optical"][:, :1536, :512], at=(50_000, 0)),
        write_scene(SAR, pixels["sar"][:, :1536, :1280]),
        features=None,
    )
    assert not project.models
    path = tmp_path / "mapping.safetensors"
    default_project.export_model(default_project.models[0].card.name, path)
    assert project.import_model(path).name != project.import_model(path).name
    assert precision(project.search(query_for("industry", target="sar")), "industry") >= 7 / 8


def test_a_renamed_modality_is_aligned_again(gabor_project, copy_of, query_for):
    project = copy_of(gabor_project)
    project.change_scene(SAR, modality="X band")
    assert not project.current_index[SAR].shards.missing
    run(project.index())
    assert project.search(query_for("suburb", target="sar")).hits[0].transfer == "learned"


def test_a_finer_target_is_searched_at_the_coarser_scale(with_sar, write_scene, pixels, query_for):
    enlarged = pixels["sar"][:, :1280, :1280].repeat(2, 1).repeat(2, 2)
    project = with_sar(write_scene(SAR, enlarged, transform=TRANSFORM @ Affine.scale(0.5)))
    (model,) = project.models
    assert model.card.sensors[0].resolution == model.card.sensors[1].resolution
    assert model.card.scores["recall_at_10"] >= 0.8
    results = project.search(query_for("industry", target="sar", top=3))
    assert {hit.tile.box.width for hit in results.hits} == {256}
    (layer,), _ = run(survey_sites(results))
    assert layer.box.intersection(project.scene(SAR).box) == project.scene(SAR).box


def test_scenes_too_small_to_cut_in_two_still_teach_a_mapping(with_sar, write_scene, pixels):
    for box in Box(0, 0, 1536, 1280).split(256, 256):
        part = pixels["sar"][:, box.row : box.bottom, box.col : box.right]
        path = write_scene(f"parts/sar_{box.col}_{box.row}", part, at=box[:2])
    project = with_sar(*path.parent.glob("*.tif"))
    assert [model.card.works for model in project.models] == [True]


def test_the_best_scores_of_both_modalities_are_comparable(default_project, query_for):
    optical, sar = (
        default_project.search(query_for("industry", target=target)).hits[0].score
        for target in ("optical", "sar")
    )
    assert sar == pytest.approx(optical, abs=0.15)


@pytest.mark.parametrize("modality", ["optical", "sar"])
@pytest.mark.parametrize("name", ["forest", "suburb", "industry"])
def test_a_grey_image_is_told_by_the_projects_own_tiles(
    default_project, simulated, tmp_path, modality, name
):
    with Reader(default_project.scene(f"simulated_{modality}")) as reader:
        rgb = reader.read(simulated.examples(name, 192)[0]).rgb
    Image.fromarray(rgb.transpose(1, 2, 0)).convert("L").save(path := tmp_path / "a.png")
    results = default_project.search(Query(image=str(path)))
    assert results.notes == (f"The image was taken to be {modality}.",)


def test_scores_by_difference_tell_hits_apart(unaligned, training_patches, query_for):
    unaligned.work = unaligned.work.with_patches(training_patches)
    scores = [hit.score for hit in unaligned.search(query_for("forest", target="sar", top=60)).hits]
    assert scores[0] > 0.5 and len(set(np.round(scores, 2))) > 15
