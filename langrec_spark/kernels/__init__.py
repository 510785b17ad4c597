"""Arrays in, arrays out: NumPy and numba only."""
