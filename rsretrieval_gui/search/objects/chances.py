"""The chance that a proposal is one of the things sought."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rsretrieval_gui.core.arrays import Floats, unit
from rsretrieval_gui.search.kernel_regression import KernelRegression
from rsretrieval_gui.search.objects.detector import Exemplar
from rsretrieval_gui.search.objects.template import Template

SHARPNESS = 2
TYPICAL = 300
"""How many boxes of typical ground stand for all that is not sought."""
VIEW_NOISE, TYPICAL_NOISE, MARK_NOISE, GUESS_NOISE = 1.5, 2, 0.3, 2
TEMPLATE_SHARE = 0.42
"""Of a score. The rest is the kernel's, which can follow marks of several different looks."""
GUESSES = 5, 10
"""In two rounds, so many of the best unmarked proposals are taken as further examples."""
CUT, CUT_SPREAD = 0.48, 0.05
"""The score that is as likely right as wrong, before any marks; and how far that may be off."""
CLEAR_CUT, CROWDING = 0.44, 0.07
"""Once hits are confirmed: the cut where all that score 0.4 are sure hits, and how far it rises
with the logarithm of their ratio. Many middling scores mean many look-alikes that are wrong."""
SURE, ENOUGH_CONFIRMED = 0.7, 20
STEEPNESS = 20
"""Log-odds for each unit of score."""
TRUST = 6
"""Before any marks, one in so many of even the best hits is taken to be wrong."""
_CUTS = np.linspace(0.1, 0.9, 81)


@dataclass(frozen=True, eq=False)
class Rater:
    """Scores described boxes, and knows how sure it may be of where the right ones end."""

    template: Template
    regression: KernelRegression
    evidence: Floats
    """The log-likelihood of the marks under each of `_CUTS`."""
    confirmed: int
    """How many of them are relevant."""

    @classmethod
    def fit(
        cls,
        exemplar: Exemplar,
        template: Template,
        relevant: Floats,
        wrong: Floats,
        unmarked: Floats,
    ) -> Self:
        """All are described boxes. Guesses come from `unmarked`, until the marks outnumber them."""
        marks = np.concatenate([relevant, wrong])
        parts = [marks, exemplar.wanted, exemplar.typical[:TYPICAL]]
        known, truth = _directions(np.concatenate(parts)), np.arange(len(marks)) < len(relevant)
        targets = np.r_[truth, np.repeat([1.0, 0.0], [len(part) for part in parts[1:]])]
        noise = np.repeat([MARK_NOISE, VIEW_NOISE, TYPICAL_NOISE], [len(part) for part in parts])
        regression = KernelRegression(known, targets, noise, SHARPNESS)
        directions, plain = _directions(unmarked), template(unmarked)
        for count in (n - len(relevant) for n in GUESSES if n > len(relevant)):
            best = np.argsort(-_blended(regression(directions), plain), kind="stable")[:count]
            regression = KernelRegression(
                np.vstack([known, directions[best]]),
                np.r_[targets, np.ones(len(best))],
                np.r_[noise, np.full(len(best), GUESS_NOISE)],
                SHARPNESS,
            )
        fair = _blended(regression.left_out()[: len(marks)], template(marks))
        odds = _logistic(fair[:, None] - _CUTS)
        evidence = np.log(np.where(truth[:, None], odds, 1 - odds) + 0.02).sum(0)
        return cls(template, regression, evidence, len(relevant))

    def scores(self, described: Floats) -> Floats:
        """Near 0 for typical ground, and near 1 for the example."""
        return _blended(self.regression(_directions(described)), self.template(described))

    def chances(self, scores: Floats, in_reference: Floats) -> Floats:
        """Averaged over where the cut may lie, so they stay nearer a half while that is unknown.

        `in_reference` has the scores of all the unmarked things in the reference's scenes.
        """
        middling, sure = ((in_reference > least).sum() for least in (0.4, SURE))
        crowding = np.log((middling + 1) / (sure + self.confirmed + 3))
        later = np.clip(CLEAR_CUT + CROWDING * crowding, CLEAR_CUT, SURE)
        cut = np.interp(self.confirmed, (0, ENOUGH_CONFIRMED), (CUT, later))
        logs = self.evidence - np.square((_CUTS - cut) / CUT_SPREAD) / 2
        belief, ceiling = np.exp(logs - logs.max()), 1 - 1 / (TRUST + self.confirmed)
        return ceiling * _logistic(scores[:, None] - _CUTS) @ belief / belief.sum()


def _directions(described: Floats) -> Floats:
    """Of a box and its middle. What lies round a thing says little of what it is."""
    return unit(described[:, :2].reshape(-1, 2 * described.shape[2]))


def _blended(kernel: Floats, template: Floats) -> Floats:
    return (1 - TEMPLATE_SHARE) * kernel + TEMPLATE_SHARE * template


def _logistic(excess: Floats) -> Floats:
    return 1 / (1 + np.exp(-STEEPNESS * excess.clip(-2, 2)))
