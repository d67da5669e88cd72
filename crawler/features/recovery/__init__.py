"""Working from the store alone, and checking a deployment."""
