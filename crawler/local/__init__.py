"""The one-machine runner, which stands in for the broker and nothing else."""
