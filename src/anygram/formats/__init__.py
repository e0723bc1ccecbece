"""Files that anygram reads and writes, other than corpora."""
