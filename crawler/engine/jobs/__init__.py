"""Work on the parse queue other than parsing: loading seeds, applying new options, and the steps that end a run."""
