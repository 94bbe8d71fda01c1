"""Small tools that know nothing of compilers."""
