"""Settings, access control and templates for routes."""
