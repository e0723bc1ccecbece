"""Users' rows on their way through a model: read in batches, given new columns, and written."""
