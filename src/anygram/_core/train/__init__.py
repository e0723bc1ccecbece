"""Kernels that count, sample and fit."""
