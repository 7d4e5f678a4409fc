"""What can be learnt from a log: replay, estimation, re-simulation and the report."""
