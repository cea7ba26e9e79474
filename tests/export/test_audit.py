from functools import cache

import numpy as np
import pytest
from scipy.stats import beta

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.engine.answers.audit import Audit
from rsretrieval_gui.engine.answers.score_layer import score_layers
from rsretrieval_gui.engine.answers.sites import suggest_threshold
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.sample import CLASSES, write_sample
from rsretrieval_gui.search.audit import Tally, estimate

SCENE, SIDE, CHECKS = Box(0, 0, 1024, 1024), 64, 600


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    sample = run(write_sample(tmp_path_factory.mktemp("sample"), SCENE.width))
    with Project(tmp_path_factory.mktemp("project"), create=True) as project:
        project.configure("gabor", Tiling(tile=SIDE, stride=SIDE // 2))
        project.add(sample.optical)
        run(project.index())
        yield sample, project, sample.cover(SCENE)


@pytest.mark.parametrize("commonness", [0, 1, 2])
@pytest.mark.parametrize("percentile", [70, 93])
def test_the_intervals_cover_the_truth(sample, commonness, percentile):
    sample, project, cover = sample
    wanted = np.argsort(-np.bincount(cover.ravel()))[commonness]
    patch = Patch.from_box(sample.optical.stem, sample.examples(CLASSES[wanted], SIDE)[0])
    results = project.search(Query(patches=(patch,)))
    (layer,) = layers = run(score_layers(results))
    threshold, (cell, _) = np.nanpercentile(layer.values, percentile), layer.step

    @cache
    def right(box):
        return bool((cover[box.within(SCENE)] == wanted).mean() > 0.5)

    known = np.isfinite(layer.values)
    corners = (layer.centres(known) - SIDE / 2).clip(0, SCENE.width - SIDE).astype(int)
    truth = np.array([right(Box(col, row, SIDE, SIDE)) for col, row in corners.tolist()])
    above = layer.values[known] >= threshold
    truths = truth[above].mean(), truth[~above].sum() * (cell / SIDE) ** 2

    audits = [Audit.draw(layers, results, threshold, seed) for seed in range(CHECKS)]
    found = np.array([a.estimate({tile: right(tile.box) for tile in a.tiles}) for a in audits])
    value, low, high = found.transpose(2, 0, 1)
    assert (((low <= truths) & (truths <= high)).mean(0) >= 0.92).all()
    assert (np.abs(value.mean(0) - truths) <= 0.02 + 4 * value.std(0) / CHECKS**0.5).all()


def test_a_draw_is_seeded_shuffled_and_of_the_hits_size(search):
    results = search("utm", "rotated")
    layers = run(score_layers(results))
    audit = Audit.draw(layers, results, threshold := suggest_threshold(layers))
    assert audit == Audit.draw(layers, results, threshold) != Audit.draw(layers, results, 0, 1)
    assert 25 <= len(audit.tiles) <= 36  # A small stratum, or a tile drawn twice, gives fewer.
    assert {tile.box[2:] for tile in audit.tiles} == {results.hits[0].tile.box[2:]}
    assert set(audit.tiles[:14]) != set(audit.strata[0][1])
    assert str(audit.estimate({})) == "Answer more tiles for an estimate."
    partial = audit.estimate({audit.strata[0][1][0]: True})
    assert partial.precision.value == 1 and partial.missed is None


def test_chips_are_drawn_whole(search, project):
    results, chips = search("chips"), project.scene("chips").chips
    audit = Audit.draw(run(score_layers(results)), results, 0)
    assert {tile.box for tile in audit.tiles} <= set(map(chips.box, range(36)))
    assert sum(size for size, _ in audit.strata) == 36


@pytest.mark.parametrize(("threshold", "said"), [(-9, "Nothing lies below"), (9, "was missed")])
def test_a_threshold_past_every_score(search, threshold, said):
    results = search("utm")
    audit = Audit.draw(run(score_layers(results)), results, threshold)
    assert said in str(audit.estimate(dict.fromkeys(audit.tiles, True)))


def test_no_scores_cannot_be_checked(search):
    with pytest.raises(RetrievalError, match="no scores"):
        Audit.draw([], search("utm"), 0)


def test_an_estimate_in_words():
    found = estimate(Tally(50, 10, 8), Tally(60, 12, 3), Tally(400, 10, 0))
    assert found.precision == pytest.approx((0.8, *beta.interval(0.95, 8.5, 2.5)))
    assert str(found) == (
        "About 80% of the ground above the threshold is right (50% to 96%). About 15 tiles' worth "
        "lies below it and was missed (4 to 104). Ranges are at 95% confidence."
    )
