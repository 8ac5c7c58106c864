"""Matching a second file to the cohort."""
