"""Every model again in plain NumPy: slow, and meant to be checked by eye."""
