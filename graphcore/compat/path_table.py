"""Maps each of TensorFlow's module paths to the sources of its names.

A source is a module of `compat`, or one whose name starts with "graphcore". It gives all the names that it
defines, or those after its colon; "new=old" renames one. The first source that has a name wins. A path
without sources can be imported, and explains each name that is asked of it. The `_pb2` modules are not
listed: there is one for each .proto file.
"""

OWN_MODULES = ("compat", "dtypes", "errors", "experimental")  # These are files, which a path may add to.

_CHECKPOINT_STATE = (
    "checkpoint_state: checkpoint_exists generate_checkpoint_state_proto get_checkpoint_state "
    "remove_checkpoint update_checkpoint_state",
    "checkpoint_readers: latest_checkpoint",
)
_CHECKPOINT_UTILS = (
    "checkpoint_readers: list_variables load_checkpoint load_variable",
    "restoring: init_from_checkpoint",
)
_READER = ("checkpoint_readers: CheckpointReader NewCheckpointReader",)
_CONSTANTS = "saved_model.constants"
_SIGNATURE_CONSTANTS = (
    f"{_CONSTANTS}: CLASSIFY_INPUTS CLASSIFY_METHOD_NAME CLASSIFY_OUTPUT_CLASSES CLASSIFY_OUTPUT_SCORES "
    "DEFAULT_SERVING_SIGNATURE_DEF_KEY PREDICT_INPUTS PREDICT_METHOD_NAME PREDICT_OUTPUTS REGRESS_INPUTS "
    "REGRESS_METHOD_NAME REGRESS_OUTPUTS"
)
_SAVED_MODEL_PARTS = {
    "builder": ("saved_model.builder: SavedModelBuilder",),
    "constants": (_CONSTANTS,),
    "loader": ("saved_model.loader",),
    "main_op": ("saved_model.builder: main_op",),
    "signature_constants": (_SIGNATURE_CONSTANTS,),
    "signature_def_utils": ("saved_model.signature_defs",),
    "tag_constants": (f"{_CONSTANTS}: EVAL GPU SERVING TPU TRAINING",),
    "utils": ("saved_model.signature_defs: build_tensor_info get_tensor_from_tensor_info",),
}
_GRAPH_UTIL = ("graph_util", "freezing: convert_variables_to_constants")
_EXAMPLES = (
    "graphcore.core.example.example_pb2: Example SequenceExample",
    "graphcore.core.example.feature_pb2: BytesList Feature FeatureList FeatureLists Features FloatList "
    "Int64List",
)
_DEVICES = "environment: get_visible_devices list_logical_devices list_physical_devices set_visible_devices"
_IMAGE_FILES = "decode_bmp decode_gif decode_image decode_jpeg decode_png encode_jpeg encode_png"
_OPS = (
    "graph_functions",
    "graph_functions: name_scope",
    "profiler: get_stats_for_node_def=_statistic",
    "graphcore: Graph GraphKeys Operation Tensor convert_to_tensor disable_eager_execution "
    "executing_eagerly_outside_functions get_default_graph get_default_session reset_default_graph",
)
_ARRAYS_V1 = "building.arrays: gather=_gather_v1 pad=_pad_v1 where=_where_v1"
_GENERATED = ("array", "image", "io", "lookup", "math", "nn", "resource_variable", "state", "string")

PATHS: dict[str, tuple[str, ...]] = {
    # These are the public namespaces.
    "compat.v1": (_ARRAYS_V1, "graphcore"),
    "compat.v1.image": ("building.image: resize=resize_images", "building.image"),
    "compat.v2": (
        "initializers: random_normal_initializer=_random_normal_v2 "
        "random_uniform_initializer=_random_uniform_v2",
        "graphcore",
    ),
    "_api": (),
    "app": ("flags: run",),
    "app.flags": ("flags",),
    "autograph": ("switches: set_verbosity=_no_effect",),
    "config": (_DEVICES,),
    "config.experimental": (_DEVICES, "environment: set_memory_growth"),
    "debugging": ("building.arrays: check_numerics", "switches: set_log_device_placement=_no_effect"),
    "dtypes": ("building.math: cast saturate_cast",),
    "flags": ("flags",),
    "gfile": ("gfile",),
    "graph_util": _GRAPH_UTIL,
    "image": ("building.image",),
    "initializers": (
        "initializers: constant=constant_initializer glorot_uniform=glorot_uniform_initializer "
        "ones=ones_initializer random_normal=random_normal_initializer zeros=zeros_initializer "
        "random_uniform=random_uniform_initializer truncated_normal=truncated_normal_initializer",
        "variables: global_variables=global_variables_initializer variables=variables_initializer "
        "local_variables=local_variables_initializer tables_initializer",
    ),
    "io": ("io", "records", f"building.image: {_IMAGE_FILES}", "building.text"),
    "io.gfile": ("io_gfile",),
    "linalg": ("building.math: einsum l2_normalize matmul norm",),
    "logging": ("logging",),
    "math": ("building.math", "building.nn: in_top_k log_softmax softmax softplus top_k"),
    "nest": ("nest",),
    "nn": (
        "building.nn",
        "building.math: l2_normalize sigmoid tanh",
        "building.arrays: depth_to_space space_to_depth",
    ),
    "profiler": ("profiler: ProfileOptionBuilder profile",),
    "python_io": ("records",),
    "random": (
        "building.random: normal=random_normal truncated_normal uniform=random_uniform",
        "graph_functions: set_random_seed set_seed=set_random_seed",
    ),
    "raw_ops": ("raw_ops",),
    "saved_model": (
        _CONSTANTS,
        "saved_model.signature_defs",
        "saved_model.builder: Builder=SavedModelBuilder simple_save",
        "saved_model.loader: contains_saved_model maybe_saved_model_directory",
        "saved_model.objects: load_v2=load save",
        "saved_model.api",
    ),
    **{f"saved_model.{part}": sources for part, sources in _SAVED_MODEL_PARTS.items()},
    "strings": ("building.text: as_string join=string_join to_number=string_to_number",),
    "summary": ("summaries: FileWriter create_file_writer graph", "graphcore.messages: Event Summary"),
    "test": ("environment: gpu_device_name is_built_with_cuda is_gpu_available",),
    "train": ("train", *_EXAMPLES),
    "version": ("versions",),
    # These were in TensorFlow 1 only.
    "contrib.framework": ("contrib_framework", *_CHECKPOINT_UTILS),
    "contrib.framework.python.framework": (),
    "contrib.framework.python.framework.checkpoint_utils": _CHECKPOINT_UTILS,
    "contrib.framework.python.framework.graph_util": ("contrib_framework",),
    "contrib.util": ("tensor_util: constant_value make_ndarray make_tensor_proto",),
    "tools.graph_transforms": ("tools.graph_transforms",),
    # These hold the `_pb2` modules.
    "core.example": (),
    "core.framework": (),
    "core.lib.core": (),
    "core.profiler": (),
    "core.protobuf": (),
    "core.util": (),
    # These are TensorFlow's inner modules.
    "python": ("graphcore",),
    "python.checkpoint.checkpoint_management": _CHECKPOINT_STATE,
    "python.client.device_lib": ("environment: list_local_devices",),
    "python.client.session": ("sessions: InteractiveSession Session get_default_session",),
    "python.eager.context": ("switches: executing_eagerly",),
    "python.eager.def_function": ("tracing: Function function",),
    "python.eager.function": ("tracing: ConcreteFunction",),
    "python.eager.wrap_function": ("tracing: function_from_graph_def wrap_function",),
    "python.framework.c_api_util": ("op_registry: ApiDefMap",),
    "python.framework.constant_op": ("building.basics: constant",),
    "python.framework.convert_to_constants": ("freezing",),
    "python.framework.device": ("graphcore: DeviceSpec",),
    "python.framework.dtypes": ("graphcore.dtypes",),
    "python.framework.errors": ("graphcore.errors",),
    "python.framework.errors_impl": ("graphcore.errors",),
    "python.framework.func_graph": ("function_graphs: FuncGraph",),
    "python.framework.function_def_to_graph": ("function_graphs: function_def_to_graph",),
    "python.framework.graph_io": ("io: write_graph",),
    "python.framework.graph_util": _GRAPH_UTIL,
    "python.framework.graph_util_impl": _GRAPH_UTIL,
    "python.framework.importer": ("importing: import_graph_def",),
    "python.framework.meta_graph": ("meta_graphs",),
    "python.framework.op_def_registry": ("op_registry: get get_registered_ops",),
    "python.framework.ops": _OPS,
    "python.framework.tensor": ("graphcore: Tensor TensorSpec",),
    "python.framework.tensor_shape": (
        "graphcore: Dimension TensorShape dimension_at_index dimension_value",
        "shapes: as_dimension as_shape unknown_shape",
    ),
    "python.framework.tensor_spec": ("graphcore: TensorSpec",),
    "python.framework.tensor_util": ("tensor_util", "building.basics: is_tensor is_tf_type=is_tensor"),
    "python.framework.versions": ("versions",),
    "python.grappler.tf_optimizer": ("tools.optimizers: OptimizeGraph",),
    "python.lib.io.file_io": (
        "file_io",
        "gfile: FileIO=GFile copy=Copy create_dir=MkDir delete_file=Remove file_exists=Exists stat=Stat "
        "delete_recursively=DeleteRecursively get_matching_files=Glob is_directory=IsDirectory walk=Walk "
        "list_directory=ListDirectory recursive_create_dir=MakeDirs rename=Rename",
        "io_gfile: copy_v2=copy create_dir_v2=mkdir file_exists_v2=exists join "
        "recursive_create_dir_v2=makedirs",
    ),
    "python.lib.io.tf_record": ("records",),
    "python.ops": _OPS,  # In TensorFlow 1, `from tensorflow.python import ops` gives those of the framework.
    "python.ops.array_ops": (_ARRAYS_V1, "building.arrays", "building.basics"),
    "python.ops.control_flow_ops": ("building.basics: group no_op",),
    **{f"python.ops.gen_{family}_ops": ("building.generated",) for family in _GENERATED},
    "python.ops.image_ops": ("building.image",),
    "python.ops.init_ops": ("initializers",),
    "python.ops.lookup_ops": ("variables: tables_initializer", "building.generated"),
    "python.ops.math_ops": ("building.math",),
    "python.ops.nn": ("building.nn",),
    "python.ops.nn_ops": ("building.nn",),
    "python.ops.resource_variable_ops": ("variables: ResourceVariable=Variable",),
    "python.ops.random_ops": ("building.random",),
    "python.ops.state_ops": ("variables: assign assign_add assign_sub",),
    "python.ops.summary_ops_v2": ("summaries: create_file_writer graph",),
    "python.ops.variable_scope": ("variable_scopes",),
    "python.ops.variables": ("variables",),
    "python.platform.app": ("flags: run",),
    "python.platform.flags": ("flags",),
    "python.platform.gfile": ("gfile",),
    "python.platform.tf_logging": ("logging",),
    "python.profiler.model_analyzer": ("profiler: profile",),
    "python.profiler.option_builder": ("profiler: ProfileOptionBuilder",),
    "python.pywrap_tensorflow": _READER,
    **{f"python.saved_model.{part}": sources for part, sources in _SAVED_MODEL_PARTS.items()},
    "python.saved_model.builder_impl": _SAVED_MODEL_PARTS["builder"],
    "python.saved_model.load": ("saved_model.objects: load",),
    "python.saved_model.load_options": ("saved_model.api: LoadOptions",),
    "python.saved_model.loader_impl": _SAVED_MODEL_PARTS["loader"],
    "python.saved_model.save": ("saved_model.objects: _AugmentedGraphView=ObjectView save",),
    "python.saved_model.signature_def_utils_impl": _SAVED_MODEL_PARTS["signature_def_utils"],
    "python.saved_model.simple_save": ("saved_model.builder: simple_save",),
    "python.saved_model.utils_impl": _SAVED_MODEL_PARTS["utils"],
    "python.summary.summary": ("summaries: FileWriter",),
    "python.summary.summary_iterator": ("summaries: summary_iterator",),
    "python.summary.writer.writer": ("summaries: FileWriter",),
    "python.tools.freeze_graph": ("tools.freeze_graph", "tools.commands: run_main=freeze"),
    "python.tools.import_pb_to_tensorboard": (
        "summaries: import_to_tensorboard",
        "tools.commands: run_main=write_events",
    ),
    "python.tools.inspect_checkpoint": ("tools.inspect_checkpoint", "tools.commands: run_main=inspect"),
    "python.tools.optimize_for_inference": ("tools.commands: run_main=optimize",),
    "python.tools.optimize_for_inference_lib": ("tools.optimize_for_inference",),
    "python.tools.saved_model_utils": (
        "saved_model.loader: get_meta_graph_def get_saved_model_tag_sets read_saved_model=parse_saved_model",
    ),
    "python.tools.strip_unused": ("tools.commands: run_main=strip",),
    "python.tools.strip_unused_lib": ("tools.strip_unused",),
    "python.training.checkpoint_management": _CHECKPOINT_STATE,
    "python.training.checkpoint_utils": _CHECKPOINT_UTILS,
    "python.training.moving_averages": ("restoring: ExponentialMovingAverage",),
    "python.training.py_checkpoint_reader": _READER,
    "python.training.saver": (
        "savers",
        "meta_graphs: export_meta_graph import_meta_graph read_meta_graph_file",
        *_CHECKPOINT_STATE,
    ),
    "python.training.training": ("train",),
    "python.training.training_util": (
        "train: get_global_step get_or_create_global_step global_step write_graph",
    ),
    "python.util.compat": ("strings",),
    "python.util.deprecation": ("decorators: deprecated deprecated_args deprecated_endpoints silence",),
    "python.util.nest": ("nest",),
    "python.util.tf_export": ("decorators: tf_export",),
    # Scripts that only handle graphs often import these, and leave them unused.
    "contrib.slim": (),
    "python.client.timeline": (),
    "python.debug.wrappers.local_cli_wrapper": (),
    "python.framework.function": (),
    "python.framework.sparse_tensor": (),
    "python.ops.data_flow_ops": (),
    "python.tools.saved_model_aot_compile": (),
    "python.tpu.tpu": (),
}
