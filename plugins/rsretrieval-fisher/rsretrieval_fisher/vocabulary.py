"""A PCA and a Gaussian mixture of descriptors, and the Fisher vectors that they give."""

import warnings

import numpy as np
from skimage.feature import fisher_vector
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from rsretrieval_fisher.regions import Regions
from rsretrieval_gui.plugin import Arrays, Bytes, Floats, Progress, RetrievalError, Steps, unit

MOST_ROUNDS = 60
REGIONS_PER_PART = 10


def learn(found: list[Floats], dimensions: int, parts: int) -> Steps[Arrays]:
    """Fit to the (regions, 128) descriptors of each picture."""
    count, needed = sum(map(len, found)), max(dimensions, REGIONS_PER_PART * parts)
    if count < needed:
        raise RetrievalError(
            f"The pictures hold {count} distinct regions, and Fisher vectors need {needed}. "
            "Add pictures with more texture."
        )
    pca = PCA(dimensions, svd_solver="covariance_eigh")
    reduced = pca.fit_transform(np.concatenate(found, dtype=np.float64))
    # One round of EM per call, so that progress can be shown and the work cancelled.
    mixture = GaussianMixture(
        parts,
        covariance_type="diag",
        init_params="k-means++",
        max_iter=1,
        warm_start=True,
        random_state=0,
    )
    for done in range(MOST_ROUNDS):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.fit(reduced)
        yield Progress("Fitting the mixture", done + 1, MOST_ROUNDS, -mixture.score(reduced))
        if mixture.converged_:
            break
    return {
        "centre": pca.mean_,
        "axes": np.ascontiguousarray(pca.components_),
        "weights": mixture.weights_,
        "means": mixture.means_,
        "variances": mixture.covariances_,
    }


class Vocabulary:
    def __init__(self, learned: Arrays, regions: Regions) -> None:
        self.centre, self.axes, self.regions = learned["centre"], learned["axes"], regions
        self.mixture = GaussianMixture(len(learned["weights"]), covariance_type="diag")
        self.mixture.weights_, self.mixture.means_ = learned["weights"], learned["means"]
        self.mixture.covariances_ = learned["variances"]
        self.mixture.precisions_cholesky_ = learned["variances"] ** -0.5

    def pooled(self, chips: Bytes) -> Floats:
        vectors = [self._vector(self.regions.descriptors(chip)) for chip in chips]
        return np.stack(vectors, dtype=np.float32)

    def _vector(self, descriptors: Floats) -> Floats:
        if not len(descriptors):
            return np.zeros(2 * self.mixture.means_.size)
        reduced = (descriptors - self.centre) @ self.axes.T
        vector = fisher_vector(reduced, self.mixture, improved=True)
        # scikit-image leads with the gradients of the weights, which the paper leaves out.
        return unit(vector[self.mixture.n_components :])
