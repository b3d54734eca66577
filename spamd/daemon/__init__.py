"""`serve`: starts, supervises and stops the parts."""
