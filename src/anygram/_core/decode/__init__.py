"""Kernels for decoders."""
