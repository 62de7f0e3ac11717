"""Every number by which sampling decides that a frame need not be encoded."""

from typing import NamedTuple


class Thresholds(NamedTuple):
    """They are part of the key of every cached plan, so a change here serves no stale one.

    A picture's contrast is the range of its grey levels, and its noise the mean change of a cell.
    """

    # Two thumbnails differ where a cell changes by more than rounding, a share of the contrast and
    # so many times the noise together; or at most by so many levels.
    rounding_levels: float = 1.5
    cell_share: float = 0.015
    noise_factor: float = 6.0
    cell_levels: float = 12.0
    # Noise averages out over a block, so there its factor is less.
    block_noise_factor: float = 2.0
    # They also differ if the noise itself is more than this share of the contrast.
    noise_share: float = 0.008
    # A codec sharpens a still picture over its first frames. Within so many times a cell's limit,
    # both states are encoded, but they count as one picture.
    sharpening: float = 2.0
    # A picture that lasts this many candidates is held, however it flickers; a still one needs two.
    held_candidates: int = 4
    still_levels: int = 4
    # A picture is compared with the few that are nearest in colour, of so many earlier ones.
    compared: int = 3
    remembered: int = 2048
    # A shot begins where frames are this far apart, or less far but so many times their neighbours.
    cut: float = 1.2
    soft_cut: float = 0.25
    cut_ratio: float = 3.0
    cut_neighbours: int = 3
    # Something appears where a quiet part changes by this share of the contrast, and so many times
    # as much as just before and after.
    event_share: float = 0.12
    event_ratio: float = 5.0
    # The same for the mean of what no move of the camera explains.
    arrival_share: float = 0.02
    arrival_ratio: float = 3.0
    inset_arrival_share: float = 0.06
    # Of the frames that a share allows, at least this part goes to the insides of shots.
    inside_shots: float = 0.25
    # An inset keeps moving while the rest is still, covers at most this share, and is near an edge.
    inset_share: float = 0.2
    inset_margin: int = 3
    inset_periods: int = 8
    inset_edge: int = 8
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
