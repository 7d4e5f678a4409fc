"""Validation runs, the push benchmark and the analysis of logs."""
