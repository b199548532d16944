import pytest
from harness.guest import Guest


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def booted(request):
    """One boot for each kernel serves a whole file, which says what machine it wants in MACHINE."""
    guest = Guest(request.param, **getattr(request.module, "MACHINE", {}))
    yield guest
    guest.close()


@pytest.fixture
def guest(booted):
    yield booted
    booted.tidy()
