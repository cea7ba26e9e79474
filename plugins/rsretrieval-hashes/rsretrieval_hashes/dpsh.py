"""Deep pairwise-supervised hashing (Li, Wang and Kang, 2016), over frozen features."""

from rsretrieval_gui.plugin import Pairwise


class Dpsh(Pairwise, frozen=True, kw_only=True):
    """FCHNN's network and first two loss terms, with a divisor that is 2 at any length."""

    title = "DPSH"
    baseline = True

    @property
    def divisor(self) -> float:
        return 2
