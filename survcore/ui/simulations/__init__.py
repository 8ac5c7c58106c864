"""The Simulations page."""
