"""What fails a build: the findings that `--fail-on` names, less those that a baseline knows."""
