"""Runs the benchmark programs in interleaved rounds, and reports."""
