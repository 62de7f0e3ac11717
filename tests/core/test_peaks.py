import jax
import numpy as np
import scipy.signal

from framesel_jax.core import masked, peaks


def cases(plateaus):
    random = np.random.default_rng(0)
    for _ in range(300):
        signal = random.random(random.integers(1, 200)).astype(np.float32)
        if plateaus:
            signal = signal.repeat(random.integers(1, 5, len(signal)))[:200]
        filler = random.choice([np.nan, 9, -9])
        rule = (random.uniform(0, 0.8), int(random.integers(1, 12)), random.uniform(0, 0.7))
        yield signal, np.pad(signal, (0, 200 - len(signal)), constant_values=filler), rule


def test_peaks_match_scipy_with_plateaus_and_any_padding():
    find = jax.jit(peaks.peak_mask)
    for signal, padded, (height, distance, prominence) in [*cases(False), *cases(True)]:
        theirs = scipy.signal.find_peaks(signal, height, distance=distance, prominence=prominence)[
            0
        ]
        ours = find(
            padded, height=height, distance=distance, prominence=prominence, length=len(signal)
        )
        assert np.flatnonzero(ours).tolist() == theirs.tolist()


def test_the_papers_algorithm_resolves_distance_by_prominence():
    find = jax.jit(peaks.find_peaks_by_prominence)
    for signal, padded, (height, distance, prominence) in cases(True):
        found, facts = scipy.signal.find_peaks(
            signal, height, prominence=prominence, plateau_size=(1, 1)
        )
        kept = []
        for peak in found[np.argsort(-facts["prominences"], kind="stable")]:
            if all(abs(peak - other) >= distance for other in kept):
                kept.append(peak)
        assert np.flatnonzero(
            find(padded, len(signal), height, distance, prominence)
        ).tolist() == sorted(kept)


def test_even_spacing_is_exact_up_to_the_limits():
    spaced = jax.jit(masked.evenly_spaced)
    for length, count in [
        (1, 1),
        (9, 0),
        (9, 1),
        (9, 9),
        (100, 7),
        (1_000_000, 16_384),
        (16_385, 16_384),
    ]:
        expected = [point * (length - 1) // max(count - 1, 1) for point in range(count)]
        assert np.flatnonzero(spaced(np.arange(1_000_000), length, count)).tolist() == expected
