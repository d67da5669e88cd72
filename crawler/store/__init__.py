"""WARC segments and the files that hold them."""
