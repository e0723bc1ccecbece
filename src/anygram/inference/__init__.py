"""What can be asked of any predictor: scores, samples, entropies, context lengths, phrases."""
