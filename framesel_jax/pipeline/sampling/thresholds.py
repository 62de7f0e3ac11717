"""All the thresholds by which sampling decides that a frame need not be encoded."""

from typing import NamedTuple


class Thresholds(NamedTuple):
    """The limits by which sampling compares thumbnails, to decide which candidates are encoded.

    They define what counts as the same picture, a held picture, a cut or a sudden change. They are
    part of the cache key of those decisions, so changing one never reuses a stale result.

    In the fields' names and comments, a cell is one pixel of a 64 x 64 thumbnail, a block is 8 x 8
    cells, and levels run from 0 to 255. A picture's contrast is the range of its grey levels. The
    noise between two pictures is the mean change of a cell.
    """

    # Two thumbnails differ if a cell changes by more than `rounding_levels`, plus `cell_share` of
    # the contrast, plus `noise_factor` times the noise. A change above `cell_levels` always counts.
    rounding_levels: float = 1.5
    cell_share: float = 0.015
    noise_factor: float = 6.0
    cell_levels: float = 12.0
    # They also differ if a block's mean change exceeds `rounding_levels` plus this many times the
    # noise. The factor is smaller because noise averages out over a block.
    block_noise_factor: float = 2.0
    # They also differ if the noise itself is more than this share of the contrast.
    noise_share: float = 0.008
    # A codec sharpens a still picture over its first frames. If the change is within this many
    # times a cell's limit, both versions are encoded, but they count as one picture.
    sharpening: float = 2.0
    # A picture that lasts `held_candidates` candidates is held, even if it flickers. Two candidates
    # are enough if no cell changes by more than `still_levels`.
    held_candidates: int = 4
    still_levels: int = 4
    # To find repeats, a picture is compared with the `compared` that are nearest to it in colour,
    # among the `remembered` before it.
    compared: int = 3
    remembered: int = 2048
    # A shot begins where the `Signatures.distance` from the previous candidate exceeds `cut`. It
    # also begins where that exceeds both `soft_cut` and `cut_ratio` times the median distance of
    # the `cut_neighbours` steps before and after.
    cut: float = 1.2
    soft_cut: float = 0.25
    cut_ratio: float = 3.0
    cut_neighbours: int = 3
    # An event is a block that changes by `event_share` of the contrast, and by `event_ratio` times
    # as much as it and its neighbours do in the steps just before and after.
    event_share: float = 0.12
    event_ratio: float = 5.0
    # An arrival is found in the same way, from a block's mean change that camera motion does not
    # explain. Inside an inset, `inset_arrival_share` replaces `arrival_share`.
    arrival_share: float = 0.02
    arrival_ratio: float = 3.0
    inset_arrival_share: float = 0.06
    # Beyond one frame for each shot or event, at least this part of the sampling's `share` is spent
    # inside shots.
    inside_shots: float = 0.25
    # An inset is a region that keeps moving while the rest is still. It covers at most
    # `inset_share` of the picture, includes a margin of `inset_margin` cells, and lies within
    # `inset_edge` cells of an edge. Its motion is the median over `inset_periods` parts of the
    # video.
    inset_share: float = 0.2
    inset_margin: int = 3
    inset_periods: int = 8
    inset_edge: int = 8
    # A cell of an inset moves more than this share as often as the cell that moves most often.
    restless_share: float = 0.15
    # If little but an inset changes, it may be the subject, so one in this many candidates is
    # encoded.
    inset_stride: int = 40
    # This many frames are quick to encode, so the default and the sparse sampling do not thin a
    # short video below these counts.
    least_distinct: int = 32
    least_sparse: int = 16
    # Sparse sampling spends the share `first_pass` of its allowance on one frame for each run, and
    # the rest in `refinements` further passes.
    first_pass: float = 0.75
    refinements: int = 2


THRESHOLDS = Thresholds()
