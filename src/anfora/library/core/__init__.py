"""How library functions are registered, what they may ask of the front end, and shared helpers."""
