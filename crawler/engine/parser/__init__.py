"""The parse stage: turn stored answers into pages and new URLs."""
