import pytest

from mlgrade import probes


@pytest.fixture
def with_known_knn(student):
    student.run(probes.use_known_knn)
    return student
