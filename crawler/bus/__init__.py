"""Wake-ups and the seen filter. Either may be lost at any moment, at no cost but time."""
