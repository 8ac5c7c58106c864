"""The default forest: an additive Cox model, and two groves of dipolar trees that correct it."""
