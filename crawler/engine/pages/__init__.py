"""Make pages of responses, keep their versions, and read stored ones. Scrapes and exports use these too."""
