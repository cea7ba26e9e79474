import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import torch
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import average_precision_score

from rsretrieval_gui.codes import kernel_ridge
from rsretrieval_gui.codes.binary import Binary
from rsretrieval_gui.codes.centres import Centres, spread
from rsretrieval_gui.codes.dcc import Dcc
from rsretrieval_gui.codes.dpca import Dpca
from rsretrieval_gui.codes.encoder import ENCODERS, Examples
from rsretrieval_gui.codes.fchnn import Fchnn
from rsretrieval_gui.codes.hamming import nearest, pack
from rsretrieval_gui.codes.idlh import Idlh
from rsretrieval_gui.codes.projections import signs
from rsretrieval_gui.core.arrays import unit
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.features.device import Device

CPU = Device("cpu", "float32")
SUPERVISED = [Centres(), Fchnn(hidden=256), Dcc(hidden=256)]
LABEL_FREE = [Binary(), Dpca(), Idlh()]


def each_of(encoders):
    return pytest.mark.parametrize("encoder", encoders, ids=lambda encoder: encoder.title)


@pytest.fixture(autouse=True)
def one_thread():
    """These networks are too small to gain from more, and threads stall on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def tiles(classes, each, seed=0, clutter=0.0, channels=48):
    """Clusters, under `clutter` in four directions that say nothing about the class."""
    world, chance = np.random.default_rng(99), np.random.default_rng(seed)
    directions = world.normal(size=(4, channels))
    labels = np.repeat(np.arange(classes), each)
    vectors = world.normal(size=(classes, channels))[labels]
    vectors += 0.5 * chance.normal(size=vectors.shape)
    vectors += clutter * chance.normal(size=(len(labels), 4)) @ directions
    vectors = unit(vectors).astype(np.float32)
    return Examples(vectors, labels, vectors[:0])


def mean_ap(encoder, learned, queries, gallery):
    form = signs if encoder.binary else unit
    asked, held = (form(encoder.encode(learned, side.vectors)) for side in (queries, gallery))
    relevant = queries.labels[:, None] == gallery.labels
    return average_precision_score(relevant, asked @ held.T, average="samples")


@each_of(SUPERVISED + LABEL_FREE)
def test_is_registered_repeatable_and_survives_saving(encoder):
    assert ENCODERS[type(encoder).__name__.lower()] is type(encoder)
    examples = tiles(3, 10)
    learned = run(encoder.fit(examples, CPU))
    saved = safetensors.numpy.load(safetensors.numpy.save(run(encoder.fit(examples, CPU))))
    np.testing.assert_equal(saved, learned)
    codes = encoder.encode(saved, examples.vectors)
    assert (codes.shape, codes.dtype) == ((30, encoder.bits), np.float32)
    assert encoder.encode(saved, examples.vectors[:0]).shape == (0, encoder.bits)


@each_of(SUPERVISED + LABEL_FREE)
def test_learns_from_three_examples_of_two_classes(encoder):
    learned = run(encoder.fit(tiles(2, 3), CPU))
    assert mean_ap(encoder, learned, tiles(2, 10, 1), tiles(2, 20, 2)) > 0.95


@each_of([Centres(), *LABEL_FREE])
def test_identical_tiles_give_finite_codes(encoder):
    flat = np.zeros((4, 20), np.float32)
    learned = run(encoder.fit(Examples(flat, np.array([0, 0, 5, 5]), flat), CPU))
    assert np.isfinite(encoder.encode(learned, unit(flat + 1))).all()


@each_of(SUPERVISED)
def test_labels_see_through_clutter_as_the_loss_falls(encoder):
    gallery, queries, steps = tiles(5, 200, 0, 1.5), tiles(5, 8, 1, 1.5), []
    learned = run(encoder.fit(gallery, CPU), steps.append)
    assert mean_ap(Dpca(), run(Dpca().fit(gallery, CPU)), queries, gallery) < 0.5
    assert mean_ap(encoder, learned, queries, gallery) > 0.85
    losses = [step.loss for step in steps if step.loss is not None]
    assert losses[-1] < losses[0]
    assert steps[-1].done == steps[-1].total


@each_of(SUPERVISED)
def test_one_class_is_refused(encoder):
    with pytest.raises(RetrievalError, match="at least 2 classes"):
        run(encoder.fit(tiles(1, 5), CPU))


@each_of(LABEL_FREE)
def test_labelled_and_unlabelled_tiles_count_alike(encoder):
    vectors, labels, none = tiles(4, 20)
    whole = run(encoder.fit(Examples(none, labels[:0], vectors), CPU))
    parts = run(encoder.fit(Examples(vectors[:9], labels[:9], vectors[9:]), CPU))
    np.testing.assert_equal(parts, whole)
    with pytest.raises(RetrievalError, match="at least 2 tiles"):
        run(encoder.fit(Examples(none, labels[:0], none), CPU))


@pytest.mark.parametrize(
    ("kind", "setting", "value"),
    [
        (Binary, "bits", 0),
        (Idlh, "bits", 257),
        (Dcc, "bits", 16),
        (Fchnn, "epochs", 0),
        (Fchnn, "beta", float("nan")),
    ],
)
def test_bad_settings_are_named(kind, setting, value):
    with pytest.raises(RetrievalError, match=f"{setting} must be from .*, not {value}"):
        kind(**{setting: value})


def test_importing_the_encoders_leaves_torch_out():
    script = (
        "import sys, rsretrieval_gui.plugin, rsretrieval_gui.codes.encoder as slot;"
        "slot.ENCODERS.survey(); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_centres_holds_more_classes_than_bits():
    encoder, gallery = Centres(bits=16), tiles(45, 10)
    assert mean_ap(encoder, run(encoder.fit(gallery, CPU)), tiles(45, 2, 1), gallery) > 0.98


def test_centres_that_start_equal_are_parted():
    assert 16 * pdist(spread(np.ones((45, 16), np.float32), 6.4), "hamming").min() >= 4


def test_centres_of_three_classes_leave_other_things_searchable():
    scene, queries = tiles(10, 40, 1), tiles(10, 4, 2)
    examples = tiles(3, 5)._replace(unlabelled=scene.vectors)
    others = Examples(queries.vectors[12:], queries.labels[12:], queries.unlabelled)
    assert mean_ap(Centres(), run(Centres().fit(examples, CPU)), others, scene) > 0.95


def test_blockwise_kernel_ridge_agrees_with_scikit_learn():
    examples, queries = tiles(5, 250, 0, 1), tiles(5, 10, 1, 1).vectors
    learned = run(kernel_ridge.fit(examples, CPU))
    exact = KernelRidge(alpha=0.01, kernel="rbf", gamma=1)
    exact.fit(learned["anchors"], np.eye(5)[examples.labels])
    expected = exact.predict(kernel_ridge._embed(learned, queries))
    np.testing.assert_allclose(kernel_ridge.scores(learned, queries), expected, atol=0.05)


@pytest.mark.parametrize("channels", [48, 600])
def test_dpca_agrees_with_scikit_learn(channels):
    examples, encoder = tiles(12, 30, channels=channels), Dpca(bits=8)
    codes = encoder.encode(run(encoder.fit(examples, CPU)), examples.vectors)
    expected = PCA(8, svd_solver="full").fit_transform(examples.vectors)
    np.testing.assert_allclose(np.abs(codes), np.abs(expected), atol=1e-3)


def test_idlh_lowers_the_quantisation_loss_at_every_step():
    steps = []
    run(Idlh(bits=16).fit(tiles(10, 30), CPU), steps.append)
    assert np.diff([step.loss for step in steps]).max() < 1e-6
    assert steps[-1].loss < 0.7 * steps[0].loss


def test_binary_shortlist_holds_the_exact_neighbours_with_more_bits_than_channels():
    examples, queries = tiles(20, 1000, 0, 1), tiles(20, 1, 1, 1).vectors
    learned = run(Binary().fit(examples, CPU))
    codes, asked = (pack(Binary().encode(learned, v)) for v in (examples.vectors, queries))
    exact = np.argsort(-queries @ examples.vectors.T)[:, :10]
    shortlist = nearest(codes, asked, 400)[1]
    assert (exact[:, :, None] == shortlist[:, None]).any(axis=2).mean() > 0.97


def test_fchnn_third_term_has_the_gradient_of_equation_11():
    outputs = torch.randn(6, 16, generator=torch.Generator().manual_seed(0), requires_grad=True)
    alike = torch.block_diag(torch.ones(3, 3), torch.ones(3, 3))
    (Fchnn(bits=16).loss(outputs, alike) - Fchnn(bits=16, beta=0).loss(outputs, alike)).backward()
    b = outputs.detach().sign()
    expected = [sum((b[i] @ b[j] / 32 - alike[i, j]) * b[j] for j in range(6)) for i in range(6)]
    torch.testing.assert_close(outputs.grad * 36, torch.stack(expected))
