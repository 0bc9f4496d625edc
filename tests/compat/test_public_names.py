import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import graphcore
import graphcore.compat.v1 as v1
from graphcore.public_names import PATHS

ROOT = Path(graphcore.__file__).parents[1]


def test_the_stub_lists_what_the_package_offers():
    stub = ast.parse((ROOT / "graphcore/__init__.pyi").read_text())
    imports = [statement for statement in stub.body if isinstance(statement, ast.ImportFrom)]
    listed = {name.name: line.module for line in imports for name in line.names if name.asname}
    listed |= dict.fromkeys(graphcore.dtypes.__all__, "graphcore.dtypes")  # The stub takes these with a star.
    assert sorted(listed) == dir(graphcore)
    for name, module in listed.items():
        if name not in PATHS:
            assert getattr(graphcore, name) is getattr(importlib.import_module(module), name)


def test_compat_v1_has_the_same_names():
    assert graphcore.compat.v1.compat.v1 is v1
    assert dir(v1) == dir(graphcore)
    assert all(getattr(v1, name) is getattr(graphcore, name) for name in dir(graphcore))


def test_every_dtype_is_at_the_top_level():
    assert set(graphcore.dtypes.__all__) <= set(dir(graphcore))


@pytest.mark.parametrize(
    "name", ["errors", "io", "io.gfile", "raw_ops", "contrib.framework.python.framework"]
)
def test_a_submodule_is_one_module_under_both_names(name):
    module = importlib.import_module(f"graphcore.compat.v1.{name}")
    assert module is importlib.import_module(f"graphcore.{name}")


@pytest.mark.parametrize("name", ["keras", "io.decode_png"])
def test_a_module_that_is_module_getattr_cannot_be_imported(name):
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module(f"graphcore.compat.v1.{name}")


@pytest.mark.parametrize(
    "module",
    ["", "compat", "compat.v1", "dtypes", "errors", "experimental", "gfile", "io", "logging", "train"],
)
def test_a_missing_name_says_what_graphcore_is_for(module):
    path = f"graphcore.{module}".rstrip(".")
    with pytest.raises(AttributeError, match=f"{path} has no 'keras'.*does not build, train or run"):
        _ = importlib.import_module(path).keras


@pytest.mark.parametrize("path", PATHS)
def test_a_path_is_one_module_by_attribute_and_by_import(path):
    by_attribute, by_import = f"a = graphcore.{path}", f"import graphcore.{path} as b"
    for first, second in [(by_attribute, by_import), (by_import, by_attribute)]:
        script = f"import graphcore; {first}; {second}; assert a is b; from graphcore.{path} import *"
        subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_logging_goes_to_the_standard_logger(caplog):
    with caplog.at_level("NOTSET", "graphcore"):
        graphcore.logging.set_verbosity(graphcore.logging.ERROR)
        graphcore.logging.warn("hidden")
        graphcore.logging.error("%d nodes", 3)
        assert graphcore.get_logger().level == graphcore.logging.get_verbosity() == 40
    assert caplog.messages == ["3 nodes"]


def test_a_type_checker_sees_real_types(tmp_path):
    pytest.importorskip("mypy")
    expressions = {
        'tf.placeholder(tf.float32, [1], name="x") * 2': "Tensor",
        "tf.no_op().outputs[0].shape": "TensorShape",
        "tf.Session().graph": "Graph",
        "tf.name_scope('a').__enter__()": "str",
        "tf.io.gfile.exists('a')": "bool",
        "tf.contrib.framework.get_placeholders(tf.Graph())": "list[Tensor]",
        "graphcore.compat.v1.int4": "DType",
        "graphcore.load('a').get_tensor_by_name('x:0').ref().deref()": "Tensor",
    }
    lines = ["from typing import assert_type", "import graphcore", "import graphcore.compat.v1 as tf"]
    lines += ["from graphcore import DType, Graph, Tensor, TensorShape"]
    lines += [f"assert_type({expression}, {kind})" for expression, kind in expressions.items()]
    lines += [f"tf.{name}  # type: ignore[attr-defined]" for name in ("keras", "train.Saver")]
    (tmp_path / "script.py").write_text("\n".join(lines))
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--follow-imports=silent",
        str(tmp_path / "script.py"),
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
