"""Curves by group, the baseline table and censoring."""
