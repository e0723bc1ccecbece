"""Word classes: EM for the aggregate model, and hard clusterings."""
