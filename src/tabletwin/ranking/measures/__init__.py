"""One module a measure or a family. `ranking.registry` lists them."""
