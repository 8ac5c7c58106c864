"""Cells as numbers, dates and labels, and what their words say."""
