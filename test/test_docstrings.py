"""The docstrings from which the API page is made: they are complete, and their examples run."""

import doctest
import inspect
from functools import cached_property
from pkgutil import resolve_name

import pytest

CLASSES = [
    *(
        f"simreal_ros:{name}"
        for name in ("Advice", "Calibrator", "Estimate", "InputError", "Interval")
    ),
    *(f"simreal_ros.envs:{name}" for name in ("PushEnv", "PushVectorEnv")),
]


@pytest.fixture(params=CLASSES)
def public_class(request):
    if ".envs" in request.param:
        pytest.importorskip("gymnasium")
    return resolve_name(request.param)


def test_the_examples_give_what_they_show(public_class, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner, report = doctest.DocTestRunner(verbose=False), []
    for examples in doctest.DocTestFinder().find(public_class, globs={}):
        runner.run(examples, out=report.append)
    assert runner.tries
    assert not runner.failures, "".join(report)


def test_every_field_member_and_argument_is_described(public_class):
    for field in getattr(public_class, "__dataclass_fields__", ()):
        assert f" {field}: " in public_class.__doc__
    for name, member in vars(public_class).items():
        if isinstance(member, property | cached_property) and not name.startswith("_"):
            assert member.__doc__, name
        function = getattr(member, "__func__", member)
        constructor = name == "__init__"
        if inspect.isfunction(function) and (constructor or not name.startswith("_")):
            text = public_class.__doc__ if constructor else function.__doc__
            assert text, name
            for argument in list(inspect.signature(function).parameters)[1:]:
                assert f" {argument}: " in text, name
