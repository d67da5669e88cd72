"""Writing files, folders and HTML safely, for exports and reports."""
