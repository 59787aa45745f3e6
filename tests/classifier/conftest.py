import pytest

from broker.training.data.listing import SETS


@pytest.fixture(scope="session")
def plasticc_split():
    row = SETS["plasticc"]
    return row.split(row.read(None))


@pytest.fixture(scope="session")
def plasticc(plasticc_split):
    """Validation objects. A test of a model's quality decides what ships, as tuning does."""
    return plasticc_split.validation
