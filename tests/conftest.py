import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds ml-1m/, ml-100k/ and tables/."""
    folder = os.environ.get("LMMKD_TEST_DATA")
    if not folder:
        pytest.skip("LMMKD_TEST_DATA is not set")
    return Path(folder).resolve()
