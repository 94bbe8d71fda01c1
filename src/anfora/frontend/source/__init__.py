"""From a function object to its syntax tree, and what can be read off that tree."""
