"""Grids of training runs, judged in MuJoCo, and the paper's tables."""
