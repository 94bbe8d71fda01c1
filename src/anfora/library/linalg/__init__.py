"""`np.linalg`, whose helpers `library/scipy/linalg.py` shares."""
