import secrets

import pytest

from helpers import connect_database


@pytest.fixture
def postgres(postgres_url):
    """The test server, in a namespace that has no tables yet."""
    with connect_database(postgres_url, namespace=f"P{secrets.token_hex(4)}") as database:
        yield database
        database.drop_tables(nested=True)


@pytest.fixture
def notes(postgres, embeddings):
    """Ana's view of a vector table."""
    return postgres.vector_store("notes", embeddings, "ana", embeddings.size)
