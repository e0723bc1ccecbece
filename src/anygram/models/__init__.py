"""The models, and the calls that they all answer."""
