"""Settings, options, records and errors."""
