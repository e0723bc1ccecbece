"""ARPA back-off files."""

from anygram.formats.arpa.reading import read
from anygram.formats.arpa.writing import ApproximationWarning, Export, export

__all__ = ["ApproximationWarning", "Export", "export", "read"]
