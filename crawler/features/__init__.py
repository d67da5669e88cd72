"""What is built on a stored crawl. Each folder holds one feature's logic, SQL, functions, commands and routes."""
