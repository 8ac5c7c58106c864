"""Matching a second file's columns, levels, units and outcome to the cohort's. A suggestion is only ever asked."""
