from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared_data():
    """Reference studies, whose licences keep them out of the repository."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the reference studies (../shared/data) are not here")
    return SHARED / "data"
