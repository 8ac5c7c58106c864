"""The forest as Krętowska published it."""
