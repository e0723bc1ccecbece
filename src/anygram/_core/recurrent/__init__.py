"""Kernels of the recurrent model."""
