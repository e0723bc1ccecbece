"""Training the recurrent model: what to train, on what text, and each member."""
