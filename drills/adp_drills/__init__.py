"""Rehearsals of the real node against the simulated G1, over DDS and in real time."""
