"""What the front end, the back ends and the API agree on about a call from Python."""
