"""Every number by which sampling decides that a frame need not be encoded."""

from typing import NamedTuple


class Thresholds(NamedTuple):
    """They are part of the key of every cached plan, so a change here serves no stale one."""

    # Two thumbnails differ if so many cells do by so many grey levels, or all do on average.
    changed_cells: int = 2
    cell_levels: int = 10
    mean_levels: float = 1.5
    colour_levels: int = 6
    # A picture that lasts this many candidates is held, however it flickers; a still one needs two.
    held_candidates: int = 4
    still_levels: int = 4
    # A picture is compared with so many earlier ones.
    remembered: int = 2048
    # An inset keeps moving while the rest is still, covers at most this share, and is near an edge.
    inset_share: float = 0.2
    inset_margin: int = 3
    inset_periods: int = 8
    # Its cells move at least this share as often as the most restless one.
    restless_share: float = 0.15
    # If an inset is all that ever changes, it may be the subject: one in so many frames is encoded.
    inset_stride: int = 40
    # So few frames are encoded in a moment that a short video is not thinned out below this.
    least_distinct: int = 32
    least_sparse: int = 16
    # The share of sparse's allowance that goes to one frame for each run, and the passes after it.
    first_pass: float = 0.75
    refinements: int = 2


THRESHOLDS = Thresholds()
