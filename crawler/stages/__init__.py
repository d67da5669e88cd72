"""Start, fetch, parse, render, index and upkeep: plain functions that both runners call."""
