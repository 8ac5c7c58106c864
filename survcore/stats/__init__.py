"""Kaplan-Meier, Cox and concordance on arrays."""
