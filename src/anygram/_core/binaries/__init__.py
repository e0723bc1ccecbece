"""Kernels that read KenLM's binary files in place."""
