"""Back-off models as tables of n-grams: the form between ARPA files, trees, pruning and mixing."""
