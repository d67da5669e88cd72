"""The change feed, diffs between runs, and webhooks."""
