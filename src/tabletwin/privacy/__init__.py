"""Who the people in a table are, and the one door through which their values reach an output."""
