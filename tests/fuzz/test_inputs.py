"""The fuzzer's checks, on the inputs that it starts from and those with which it found a fault."""

from pathlib import Path

import pytest

from fakes.fuzzing import TARGETS


@pytest.mark.parametrize("target", TARGETS)
def test_every_check_holds(target, tmp_path_factory):
    check, seeds = TARGETS[target]
    found = sorted((Path(__file__).parent / target).glob("*"))
    for data in (*seeds(), *map(Path.read_bytes, found)):
        check(data, tmp_path_factory.mktemp(target))
