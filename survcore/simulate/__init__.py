"""The two papers' generators and experiments."""
