"""Choosing among scored rows: the criteria, exact ranks in constant memory, and the summary."""
