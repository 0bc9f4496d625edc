"""Open, check, merge and edit TensorFlow graphs, and infer their shapes, without TensorFlow.

Most names are imported on first use, so that opening a model pays for neither numpy nor protobuf.
`__init__.pyi` lists them for type checkers.
"""

from graphcore.compat import paths as _paths
from graphcore.graph import Graph as Graph
from graphcore.loading import load as load

__version__ = "0.1.0"

_NAMES_BY_MODULE = {
    "_core.ops.registry": "GRAPH_DEF_VERSION",
    "_core.views.dimension": "Dimension",
    "_core.views.dtype": "DType as_dtype",
    "_core.views.elements": "Operation Tensor",
    "_core.views.inference_context": "InferenceContext",
    "_core.views.symbolic_size": "SymbolicSize",
    "_core.views.tensor_shape": "TensorShape",
    "files.checkpoints": "read_checkpoint",
    "compat.building.basics": (
        "constant convert_to_tensor group identity is_tensor no_op placeholder placeholder_with_default"
    ),
    "compat.graph_functions": (
        "add_to_collection add_to_collections colocate_with container control_dependencies device "
        "get_collection get_collection_ref name_scope set_random_seed"
    ),
    "compat.graph_keys": "GraphKeys",
    "compat.importing": "import_graph_def",
    "compat.sessions": "InteractiveSession Session get_default_session",
    "compat.shapes": "TensorSpec dimension_at_index dimension_value",
    "compat.switches": (
        "disable_control_flow_v2 disable_eager_execution disable_resource_variables disable_tensor_equality "
        "disable_v2_behavior disable_v2_tensorshape enable_control_flow_v2 enable_resource_variables "
        "enable_v2_tensorshape executing_eagerly executing_eagerly_outside_functions"
    ),
    "compat.variables": "global_variables local_variables model_variables trainable_variables",
    "default_graph": "get_default_graph reset_default_graph",
    "devices": "DeviceSpec",
    "dtypes": (
        "QUANTIZED_DTYPES bfloat16 bool complex64 complex128 double float4_e2m1fn float8_e4m3b11fnuz "
        "float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float16 float32 float64 half int2 int4 "
        "int8 int16 int32 int64 qint8 qint16 qint32 quint8 quint16 resource string uint2 uint4 uint8 uint16 "
        "uint32 uint64 variant"
    ),
    "errors": "OpError",
    "files.reading": "read_graph_def",
    "importing": "ImportGraphDefOptions ImportGraphDefResults copy_graph",
    "compat.logging": "get_logger",
    "messages": (
        "AttrValue ConfigProto FunctionDef FunctionDefLibrary GPUOptions GraphDef GraphOptions MetaGraphDef "
        "NameAttrList NodeDef OpDef OpList OptimizerOptions RunMetadata RunOptions SignatureDef TensorInfo "
        "TensorProto TensorShapeProto VersionDef"
    ),
    "reports.checking": "check",
    "reports.comparing": "diff",
    "reports.converting": "convert",
    "reports.drawing": "draw",
    "reports.leftovers": "training_leftovers",
    "reports.summary": "summarize",
    "reports.tensor_list": "list_tensors",
    "reports.writing": "write_model",
    "symbolic_shapes": "infer_shapes",
    "tensors": "make_ndarray make_tensor_proto",
    "tensors.constants": "read_constant",
    "tensors.static_values": "get_static_value",
    "user_ops": "register_op",
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}
__all__ = ["Graph", "load", *_paths.SUBMODULES, *_HOMES]


def __getattr__(name: str) -> object:
    if name not in __all__:
        return _paths.module_getattr(__name__)(name)
    module = _paths.imported(f"{__name__}.{_HOMES.get(name, name)}")
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
