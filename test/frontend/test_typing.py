"""What editors, type checkers and `help` see."""

import inspect
import runpy
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import attnc
from attnc._frontend.options import OPTIONS, Takes, options_taking

CALLS = attnc.attention, attnc.varlen_attention, attnc.paged_attention, attnc.attention_vjp


def test_the_stub_is_current():
    generator = runpy.run_path(str(Path(__file__).parents[2] / "python" / "generate_stub.py"))
    assert generator["STUB"].read_text("utf-8") == generator["stub"](), "run python python/generate_stub.py"
    assert generator["STUB"].with_name("py.typed").exists()


@pytest.mark.parametrize("function", CALLS, ids=lambda function: function.__name__)
def test_every_option_is_a_named_parameter(function):
    parameters = inspect.signature(function).parameters
    assert parameters.keys() >= OPTIONS.keys()
    assert all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values())


def test_every_option_is_described_and_is_a_field_of_a_description():
    assert all(name in attnc.attention.__doc__ for name in OPTIONS)
    assert OPTIONS.keys() - {field.name for field in fields(attnc.Attention)} == set(
        options_taking(Takes.HINT, Takes.INPUT)
    )


def test_dir_has_the_public_names_and_no_others():
    public = {name for name in dir(attnc) if not name.startswith("_")}
    assert public == {*attnc.__all__, "distributed", "flash_attn", "jax", "reference", "torch", "transformers"}
    assert all(hasattr(attnc, name) for name in attnc.__all__)


def test_the_version_is_that_of_the_installed_package(monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", {"attnc": "1.2.3"}.get)
    assert attnc.__version__ == "1.2.3"


def test_an_integration_whose_library_is_missing_is_a_missing_attribute(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "attnc.distributed", raising=False)
    with pytest.raises(AttributeError, match=r"attnc\.distributed needs torch"):
        attnc.__getattr__("distributed")
