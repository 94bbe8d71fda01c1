import pytest


@pytest.fixture(autouse=True)
def _open(open_world):
    """These tests are of what strictness turns off."""
