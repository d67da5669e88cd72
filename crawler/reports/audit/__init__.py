"""What is wrong with a site, from its stored crawl."""
