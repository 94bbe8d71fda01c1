"""The public transforms, and the Python side of those that return objects or serve frameworks."""
