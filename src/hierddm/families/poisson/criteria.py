"""Rectangular criteria of any real range.

The paper adds one of n = 2 kappa + 1 whole numbers, 0 to 2 kappa. Between whole n, the amount comes
from one of the two nearest combs: floor(n) or floor(n) + 1 evenly spaced points from 0 to 2 kappa.
The blend is flat at whole n, which keeps the gradient continuous, while the combs go on stretching.
"""

from hierddm.numerics.compiling import inline

GEOMETRIC, RECTANGULAR = range(2)


@inline
def combs(kappa: float) -> tuple[int, float, float]:
    """The points of the coarser comb, the chance of the finer, and that chance's slope in kappa."""
    whole = int(2.0 * kappa)
    part = 2.0 * kappa - whole
    return whole + 1, part * part * (3.0 - 2.0 * part), 12.0 * part * (1.0 - part)


@inline
def tooth(number: int, points: int) -> float:
    """Where a point of a comb lies, in units of kappa."""
    return 2.0 * number / (points - 1) if points > 1 else 1.0
