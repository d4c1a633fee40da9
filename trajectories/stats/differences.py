"""The interval of a difference between independent rates."""

import math

from trajectories.stats.proportions import Interval


def difference_interval(a: float, of_a: Interval, b: float, of_b: Interval) -> Interval:
    """Newcombe's, for a - b, from each rate's Wilson interval."""
    return a - b - math.hypot(a - of_a[0], of_b[1] - b), a - b + math.hypot(of_a[1] - a, b - of_b[0])
