"""Counting and sampling over a tree of contexts."""
