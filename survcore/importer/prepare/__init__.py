"""Preparing the data: a composite endpoint, an end of follow-up, a landmark, and changes to single predictors.

Each is plain data in the `Reading`. No formula is evaluated.
"""
