"""Copy a crawl into a scratch database. `survey` has the steps in order, and each other module does one of them."""
