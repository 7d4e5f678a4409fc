"""A G1 in MuJoCo."""
