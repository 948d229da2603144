"""One module for each kind of rule: how it is found, checked and repaired."""
