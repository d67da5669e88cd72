"""The public Python functions, which the package loads lazily."""
