"""Learns a selector's parameters, such as its wavelet, from curves with labelled evidence spans."""
