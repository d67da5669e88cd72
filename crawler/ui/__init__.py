"""What every feature's commands and routes share."""
