"""Predictions and outcomes in, scores out; and holding patients out."""
