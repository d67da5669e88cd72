"""Making a page of a response, and reading stored pages. Scrapes and exports use these too."""
