"""Putting URLs in the URL table, and the leases under which workers take them out.

outlinks.py gathers what a batch's answers lead to, and enqueue.py filters those candidates and inserts them.
"""
