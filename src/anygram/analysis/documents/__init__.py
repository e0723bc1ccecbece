"""Collections of documents, read in chunks and written back with a few columns more."""
