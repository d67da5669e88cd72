"""Measurements, each against servers that it starts on loopback."""
