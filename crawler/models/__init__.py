"""The tables, and the engine's SQL, grouped by what it serves.

Most functions here take a Session first, and are called as `database.read(function, ...)` or
`database.write(function, ...)`. Start with tables/ for the schema and session.py for how statements are written.
"""
