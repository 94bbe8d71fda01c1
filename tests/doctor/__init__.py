"""`anfora doctor`."""
