"""Turn the bytes of a response into text, links and data. Nothing here does any I/O."""
