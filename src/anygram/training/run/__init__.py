"""Where training runs: threads, disk, checkpoints and clusters."""
