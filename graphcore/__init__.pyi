from graphcore import dtypes as dtypes
from graphcore import errors as errors
from graphcore import transforms as transforms
from graphcore._core.views.dimension import Dimension as Dimension
from graphcore._core.views.dtype import DType as DType
from graphcore._core.views.elements import Operation as Operation
from graphcore._core.views.elements import Tensor as Tensor
from graphcore._core.views.tensor_shape import TensorShape as TensorShape
from graphcore.checkpoints import read_checkpoint as read_checkpoint
from graphcore.compat.importing import import_graph_def as import_graph_def
from graphcore.default_graph import get_default_graph as get_default_graph
from graphcore.default_graph import reset_default_graph as reset_default_graph
from graphcore.devices import DeviceSpec as DeviceSpec
from graphcore.files.reading import read_graph_def as read_graph_def
from graphcore.graph import Graph as Graph
from graphcore.importing import ImportGraphDefOptions as ImportGraphDefOptions
from graphcore.importing import ImportGraphDefResults as ImportGraphDefResults
from graphcore.importing import copy_graph as copy_graph
from graphcore.loading import load as load
from graphcore.messages import AttrValue as AttrValue
from graphcore.messages import GraphDef as GraphDef
from graphcore.messages import MetaGraphDef as MetaGraphDef
from graphcore.messages import NodeDef as NodeDef
from graphcore.messages import OpDef as OpDef
from graphcore.tensors import make_ndarray as make_ndarray
from graphcore.tensors import make_tensor_proto as make_tensor_proto

__version__: str
