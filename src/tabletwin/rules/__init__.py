"""Find the rules that a table's rows obey, check them on other rows, and enforce them."""
