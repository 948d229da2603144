"""One module a check. Each has TITLE, ABOUT, AREAS and `run(evidence)`."""
