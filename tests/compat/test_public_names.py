import ast
import functools
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import graphcore
import graphcore.compat.v1 as v1
from graphcore.compat.path_table import PATHS
from graphcore.compat.paths import names_in
from tools.generate_drop_in_list import offered_names

ROOT = Path(graphcore.__file__).parents[1]


def test_the_stubs_list_what_the_package_offers():
    stubs = [ROOT / "graphcore/__init__.pyi", ROOT / "graphcore/compat/top_level.pyi"]
    statements = [statement for stub in stubs for statement in ast.parse(stub.read_text()).body]
    imports = [statement for statement in statements if isinstance(statement, ast.ImportFrom)]
    listed = {name.name: line.module for line in imports for name in line.names if name.asname}
    listed |= dict.fromkeys(graphcore.dtypes.__all__, "graphcore.dtypes")  # The stub takes these with a star.
    roots = {path.partition(".")[0] for path in PATHS} - {"_api"}
    assert sorted({*listed, *roots}) == dir(graphcore)
    for name in listed.keys() - roots:
        assert getattr(graphcore, name) is getattr(importlib.import_module(listed[name]), name)


def test_a_star_import_hides_no_builtin():
    names = {}
    exec("from graphcore import *", names)
    assert "reshape" in names
    assert names.keys().isdisjoint(["abs", "bool", "range", "slice"])


def test_compat_v1_has_the_same_names():
    assert graphcore.compat.v1.compat.v1 is v1
    assert dir(v1) == dir(graphcore)
    differing = [name for name in dir(graphcore) if getattr(v1, name) is not getattr(graphcore, name)]
    assert differing == ["gather", "image", "pad", "where"]


def test_every_dtype_is_at_the_top_level():
    assert set(graphcore.dtypes.__all__) <= set(dir(graphcore))


@pytest.mark.parametrize(
    "name", ["errors", "io", "io.gfile", "raw_ops", "contrib.framework.python.framework"]
)
def test_a_submodule_is_one_module_under_both_names(name):
    module = importlib.import_module(f"graphcore.compat.v1.{name}")
    assert module is importlib.import_module(f"graphcore.{name}")


@pytest.mark.parametrize("name", ["keras", "io.decode_wav"])
def test_a_module_that_is_not_offered_cannot_be_imported(name):
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module(f"graphcore.compat.v1.{name}")


@pytest.mark.parametrize(
    "module",
    ["", "compat", "compat.v1", "dtypes", "errors", "experimental", "gfile", "io", "logging", "train"],
)
def test_a_missing_name_says_what_graphcore_is_for(module):
    path = f"graphcore.{module}".rstrip(".")
    with pytest.raises(AttributeError, match=f"{path} has no 'keras'.*a kernel, a gradient or Keras"):
        _ = importlib.import_module(path).keras


@pytest.mark.parametrize("path", PATHS)
def test_a_path_has_all_its_names_and_is_one_module(path):
    module = importlib.import_module(f"graphcore.{path}")
    if not path.startswith("_"):
        assert functools.reduce(getattr, path.split("."), graphcore) is module
    for name in names_in(PATHS[path]):
        assert hasattr(module, name), name


def test_a_module_of_messages_has_what_its_file_declares():
    from graphcore.core.framework import graph_pb2, types_pb2
    from graphcore.core.protobuf import error_codes_pb2  # All that it has comes by a public import.

    assert graph_pb2.GraphDef is graphcore.GraphDef
    assert graph_pb2.DESCRIPTOR.name == "tensorflow/core/framework/graph.proto"
    assert (types_pb2.DT_HALF, types_pb2.DataType.Name(19)) == (19, "DT_HALF")
    assert (
        error_codes_pb2.NOT_FOUND
        == error_codes_pb2.xla_dot_tsl_dot_protobuf_dot_error__codes__pb2.NOT_FOUND
        == 5
    )
    assert not hasattr(graph_pb2, "NodeDef")
    with pytest.raises(ImportError, match="a kernel, a gradient or Keras"):
        from graphcore.core.framework import absent_pb2  # noqa: F401


def test_generated_functions_take_positional_arguments():
    from graphcore.python.ops import gen_nn_ops

    with graphcore.Graph().as_default():
        best = gen_nn_ops.top_kv2(graphcore.zeros([2, 5]), 3, False, name="best")
        assert (best.indices.name, best.values.shape) == ("best:1", [2, 3])
        with pytest.raises(TypeError, match="at most once"):
            gen_nn_ops.relu(best.values, features=best.values)


def test_the_manual_lists_what_is_offered():
    manual = (ROOT / "docs/drop-in.md").read_text()
    assert offered_names() in manual, "Run tools/generate_drop_in_list.py."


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
    lines += [f"tf.{name}  # type: ignore[attr-defined]" for name in ("keras", "train.AdamOptimizer")]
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


def test_repeated_logging_counts_by_line(caplog):
    for step in range(4):
        graphcore.logging.log_first_n(graphcore.logging.ERROR, f"first {step}", 1)
        graphcore.logging.log_every_n(graphcore.logging.ERROR, f"every {step}", 3)
    assert caplog.messages == ["first 0", "every 0", "every 3"]
