"""The cluster's runner: thin Celery tasks over the engine's loops."""
