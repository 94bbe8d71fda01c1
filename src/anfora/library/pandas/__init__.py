"""pandas objects on the path of a derivative. See Note [Array-likes] and Note [Marks]."""
