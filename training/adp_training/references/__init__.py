"""Reference dynamics, from trajectory optimisation of a single rigid body."""
