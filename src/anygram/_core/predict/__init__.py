"""Frozen models, and the kernels that query them."""
