"""Starting a run, and what its options and schedule mean for it."""
