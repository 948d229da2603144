"""Says whether a synthetic table is valid, faithful, useful and safe."""
