"""The frequency threshold. Only this package may import it: others ask what may be shown."""

# A value that fewer people than this hold never reaches an output.
MIN_HOLDERS = 5
