"""Compiled kernels: no I/O and no policy. The sources are under ext/."""
