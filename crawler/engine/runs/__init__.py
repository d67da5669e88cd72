"""Starting a run, and what its options and schedule mean for it. Read `submission` first, and then `start`."""
