"""Measures and judges simulated runs, by their ground truth."""
