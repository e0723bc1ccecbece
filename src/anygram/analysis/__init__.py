"""Studies of trained models: data, plots and reports."""
