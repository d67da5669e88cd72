"""The fetch stage: lease URLs, download them politely, and store the answers in segments.

Start at loop.py. It has scheduler.py lease hosts and their URLs, dispatcher.py start each download when its host
allows, and segment_writer.py commit the answers.
"""
