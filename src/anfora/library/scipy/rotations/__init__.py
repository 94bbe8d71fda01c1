"""`scipy.spatial.transform.Rotation`, which is held as unit quaternions."""
