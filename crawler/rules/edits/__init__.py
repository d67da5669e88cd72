"""Cut the difference between two versions of a page into edits, and weigh those against the rest of its site."""
