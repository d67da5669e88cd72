"""Start, fetch, parse and upkeep: plain functions that both runners call."""
