from graphcore._core.dims.shapes cimport Shape, Shapes
from graphcore._core.views.tensor_shape cimport TensorShape


cdef TensorShape tensor_shape(Shapes pool, Shape shape)
cdef Shape pooled_shape(Shapes pool, TensorShape shape) except Shape.ERROR
