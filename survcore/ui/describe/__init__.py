"""The pages of curves, groups and hazard ratios."""
