"""Batched physics: the interface, a vectorised engine of our own, and MuJoCo."""
