"""Growing and shrinking masks by squares. Shifted slices do it many times faster than SciPy."""

from rsretrieval_gui.core.arrays import Bools


def grown(mask: Bools, reach: int) -> Bools:
    """All that lies within `reach` pixels of the mask, across and down."""
    mask, done = mask.copy(), 0
    while step := min(done + 1, reach - done):
        for lines in (mask, mask.T):
            before = lines.copy("K")
            lines[step:] |= before[:-step]
            lines[:-step] |= before[step:]
        done += step
    return mask


def shrunk(mask: Bools, reach: int) -> Bools:
    """What lies on the rim is taken to go on beyond it."""
    return ~grown(~mask, reach)


def grown_within(mask: Bools, reach: int, bounds: Bools) -> Bools:
    """The mask, and what it can spread to in `reach` steps that stay inside `bounds`."""
    for _ in range(reach):
        mask = mask | (grown(mask, 1) & bounds)
    return mask
