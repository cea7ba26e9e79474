from importlib.metadata import distribution

import numpy as np
import pytest
from rsretrieval_hashes.dpsh import Dpsh
from rsretrieval_hashes.klsh import Klsh
from rsretrieval_hashes.ksh import Ksh
from rsretrieval_hashes.lsh import Lsh
from rsretrieval_hashes.prh import Prh
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score

from rsretrieval_gui.plugin import Device, Examples, RetrievalError, run, signs, unit

CPU = Device("cpu", "float32")
HASHES = [Lsh(), Prh(), Klsh(), Ksh(bits=16, anchors=60), Dpsh(hidden=256)]


def tiles(classes, each, clutter=0.0):
    """Clusters, under `clutter` in four directions that say nothing about the class."""
    chance = np.random.default_rng(0)
    labels = np.repeat(np.arange(classes), each)
    vectors = chance.normal(size=(classes, 48))[labels]
    vectors += 0.4 * chance.normal(size=vectors.shape)
    vectors += clutter * chance.normal(size=(len(labels), 4)) @ chance.normal(size=(4, 48))
    vectors = unit(vectors - vectors.mean(axis=0)).astype(np.float32)
    return Examples(vectors, labels, vectors[:0])


def codes_of(encoder, examples):
    return signs(encoder.encode(run(encoder.fit(examples, CPU)), examples.vectors))


def held_out_map(encoder, examples):
    vectors, labels, none = examples
    learned = run(encoder.fit(Examples(vectors[::2], labels[::2], none), CPU))
    codes = signs(encoder.encode(learned, vectors))
    relevant = labels[1::10, None] == labels[::2]
    return average_precision_score(relevant, codes[1::10] @ codes[::2].T, average="samples")


def test_every_hash_is_registered_as_a_baseline():
    found = {entry.name: entry.load() for entry in distribution("rsretrieval-hashes").entry_points}
    assert found == {type(encoder).__name__.lower(): type(encoder) for encoder in HASHES}
    assert all(kind.baseline for kind in found.values())


@pytest.mark.parametrize("encoder", HASHES, ids=lambda encoder: encoder.title)
def test_finds_clusters_and_repeats_itself(encoder):
    assert held_out_map(encoder, tiles(5, 40)) > 0.9
    few = tiles(2, 3)
    np.testing.assert_array_equal(codes_of(encoder, few), codes_of(encoder, few))


@pytest.mark.parametrize("encoder", HASHES[3:], ids=lambda encoder: encoder.title)
def test_labels_beat_random_hyperplanes_in_clutter(encoder):
    examples = tiles(5, 100, clutter=1.2)
    assert held_out_map(encoder, examples) > held_out_map(Lsh(), examples) + 0.2


def test_lsh_distance_estimates_the_angle():
    examples = tiles(4, 5)
    codes = codes_of(Lsh(bits=4096), examples)
    angles = np.arccos((examples.vectors @ examples.vectors.T).clip(-1, 1))
    np.testing.assert_allclose((codes[:, None] != codes).mean(axis=2), angles / np.pi, atol=0.03)


def test_prh_is_ridge_regression_on_the_random_codes():
    examples = tiles(5, 30)
    reference = Ridge(fit_intercept=False).fit(examples.vectors, codes_of(Lsh(), examples))
    values = Prh().encode(run(Prh().fit(examples, CPU)), examples.vectors)
    np.testing.assert_allclose(values, reference.predict(examples.vectors), atol=1e-3)


def test_ksh_reports_the_residue_of_its_inner_products():
    examples, encoder, steps = tiles(4, 20), Ksh(bits=8), []
    codes = signs(encoder.encode(run(encoder.fit(examples, CPU), steps.append), examples.vectors))
    wanted = np.where(examples.labels[:, None] == examples.labels, 1, -1)
    assert steps[-1].loss == pytest.approx(np.mean((codes @ codes.T / 8 - wanted) ** 2), abs=1e-3)
    assert steps[-1].loss < steps[0].loss


def test_bad_settings_are_named():
    with pytest.raises(RetrievalError, match="anchors must be from 2"):
        Klsh(anchors=0)
