"""Learning a wavelet and its peak thresholds from curves with evidence spans."""
