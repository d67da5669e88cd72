"""The parse stage: turn stored answers into pages and new URLs.

Start at loop.py. It gives segments to batch_parser.py, which gives each answer to the reader of its kind (see
handlers/). render.py is the loop for the pages that need a browser first.
"""
