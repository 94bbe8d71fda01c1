"""Memory budgets: loops that a reverse pass reruns from checkpoints. See Note [Reruns]."""
