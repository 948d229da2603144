"""Small boosted trees, which correct the smooth model at each split."""
