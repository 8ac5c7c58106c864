"""Which columns were known at time zero, and their values."""
