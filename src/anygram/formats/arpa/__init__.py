"""ARPA back-off files."""

from anygram.formats.arpa.reading import read

__all__ = ["read"]
