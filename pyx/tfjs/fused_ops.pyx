"""Spells the fused ops of TensorFlow.js, and its Prelu, in TensorFlow's public ops."""

cimport cython

from graphcore._core.tfjs.nodes cimport attr_of, rewire

import math

from graphcore._core.base.limits import MAX_FUSED_STEPS
from graphcore._core.wire.json_encoder import decoded_bytes
from graphcore.names import numbered, without_port

cdef tuple WINDOW_ATTRS = ("strides", "padding", "explicit_paddings", "data_format", "dilations")
# Each fused op starts with a product, which keeps these attrs.
cdef dict PRODUCTS = {
    "_FusedConv2D": ("Conv2D", (*WINDOW_ATTRS, "use_cudnn_on_gpu")),
    "_FusedConv3D": ("Conv3D", ("strides", "padding", "data_format", "dilations")),
    "_FusedMatMul": ("MatMul", ("transpose_a", "transpose_b")),
    "FusedDepthwiseConv2dNative": ("DepthwiseConv2dNative", WINDOW_ATTRS),
    "_FusedDepthwiseConv2dNative": ("DepthwiseConv2dNative", WINDOW_ATTRS),
}
# These multiply x by a gate, which is x after each of these ops. Their other operand is a number, or x.
cdef dict GATES = {
    "_MklSwish": [("Sigmoid",)],
    "_FusedHardSwish": [("AddV2", 3), ("Relu6",), ("Mul", 1.0 / 6)],
    "GeluExact": [("Mul", math.sqrt(0.5)), ("Erf",), ("AddV2", 1), ("Mul", 0.5)],
    "GeluApproximate": [
        ("Square",), ("Mul", 0.044715), ("AddV2", 1), ("Mul", "x"), ("Mul", math.sqrt(2 / math.pi)),
        ("Tanh",), ("AddV2", 1), ("Mul", 0.5),
    ],
}
# Within a function, a tensor is named after its op's output. The ops that are not listed call it "output".
cdef dict OUTPUT_NAMES = {
    "MatMul": "product",
    **dict.fromkeys(["Relu", "Relu6", "Elu", "LeakyRelu"], "activations"),
    **dict.fromkeys(["Sigmoid", "Tanh", "Neg", "Erf", "Square", "FusedBatchNormV3"], "y"),
    **dict.fromkeys(["AddV2", "Mul", "Sub"], "z"),
}
# Many nodes share these values of attrs, so nothing may change them.
cdef dict FLOAT = {"type": "DT_FLOAT"}
cdef dict CHANNELS_FIRST = {"s": memoryview(b"NCHW")}, CHANNELS_LAST = {"s": memoryview(b"NHWC")}


def public_nodes(list nodes not None, dict lengths not None, dict function):
    """Lists the nodes with each fused one replaced by several, of which the last has its name.

    `lengths` is what `restore_nodes` returns, and `function` is the one whose body this is, or None.
    """
    cdef Unfuser unfuser = Unfuser(nodes, lengths, bool(function))
    cdef dict node
    outputs = {}
    for node in nodes:
        op = node["op"]
        if op in PRODUCTS or op == "Prelu" or (op == "BiasAdd" and unfuser.is_plain_sum(node)):
            if node["name"] in outputs:
                raise ValueError(f"two nodes are named {node['name']!r}")
            outputs[node["name"]] = unfuser.expand(node)
        else:
            unfuser.result.append(node)

    def follow(name):
        return outputs.get(without_port(name), name) if ":" in name else name

    if function and outputs:
        rewire(unfuser.result, follow, function)
    return unfuser.result


@cython.final
cdef class Unfuser:
    cdef dict lengths
    cdef bint is_in_function
    cdef dict ops  # Each name that is taken has its node's op.
    cdef list result
    cdef dict node  # This is the fused node in hand.
    cdef list operands  # These are its inputs that are still unused, the next one last.

    def __cinit__(self, list nodes, dict lengths, bint is_in_function):
        self.lengths, self.is_in_function, self.result = lengths, is_in_function, []
        self.ops = {node["name"]: node["op"] for node in nodes}

    cdef bint is_plain_sum(self, dict node) except -1:
        """The converter makes a BiasAdd of any sum that follows a product, whatever the other term is."""
        value, bias = node["input"][:2]
        follows_product = self.ops.get(without_port(value)) in ("Conv2D", "DepthwiseConv2dNative", "MatMul")
        return follows_product and not self.is_bias(node, bias)

    cdef bint is_bias(self, dict node, str term) except -1:
        return self.lengths.get(term.partition(":")[0], 0) > 1 or has_channels_first(node)

    cdef str expand(self, dict node):
        """Adds the nodes that replace this one, and returns the name of their output."""
        cdef list inputs = node.get("input") or []
        cdef str name
        self.node, self.operands, controls, first = node, [], [], len(self.result)
        for name in inputs:
            (controls if name.startswith("^") else self.operands).append(name)
        self.operands.reverse()
        value, steps = self.take(), [node["op"]]
        if node["op"] in PRODUCTS:
            op, kept = PRODUCTS[node["op"]]
            value = self.add(op, [value, self.take()], self.attrs_among(kept))
            listed = (attr_of(node, "fused_ops").get("list") or {}).get("s") or []
            if len(listed) > MAX_FUSED_STEPS:
                raise ValueError(f"node {node['name']!r} fuses more than {MAX_FUSED_STEPS} ops")
            steps = [(<bytes>decoded_bytes(step)).decode("utf-8", "replace") for step in listed]
        for step in steps:
            value = self.add_step(step, value)
        if self.operands:
            raise self.refusal("has more inputs than it uses")
        self.result[first]["input"] += controls
        self.result[-1]["name"] = node["name"]
        return self.output_of(node["name"], self.result[-1]["op"])

    cdef str add_step(self, str step, str value):
        if step in ("BiasAdd", "Add"):
            term = self.take()
            if step == "Add" or not self.is_bias(self.node, term):
                return self.add("AddV2", [value, term], {})
            layout = CHANNELS_FIRST if has_channels_first(self.node) else CHANNELS_LAST
            return self.add("BiasAdd", [value, term], {"data_format": layout})
        if step in ("Relu", "Relu6", "Elu", "Sigmoid", "Tanh"):
            return self.add(step, [value], {})
        if step == "LeakyRelu":
            alpha = attr_of(self.node, "leakyrelu_alpha")
            return self.add(step, [value], {"alpha": alpha} if alpha else {})
        if step == "Prelu":
            positive = self.add("Relu", [value], {})
            negative = self.add("Relu", [self.add("Neg", [value], {})], {})
            return self.add("Sub", [positive, self.add("Mul", [negative, self.take()], {})], {})
        if step == "FusedBatchNorm":
            attrs = self.attrs_among(("epsilon", "data_format")) | {"U": FLOAT, "is_training": {"b": False}}
            return self.add("FusedBatchNormV3", [value] + [self.take() for _ in range(4)], attrs)
        if step not in GATES:
            raise self.refusal(f"fuses {step!r}, which graphcore cannot spell out")
        gate = value
        for op, *operands in GATES[step]:
            others = [value if operand == "x" else self.add_number(operand) for operand in operands]
            gate = self.add(op, [gate] + others, {})
        return self.add("Mul", [value, gate], {})

    cdef str add_number(self, number):
        output = self.add("Const", [], {})
        tensor = {"dtype": "DT_FLOAT", "floatVal": [number]}
        self.result[-1]["attr"] = {"dtype": FLOAT, "value": {"tensor": tensor}}
        return output

    cdef str add(self, str op, list inputs, dict attrs):
        name = f"{self.node['name']}/{op}"
        if name in self.ops:
            for name in numbered(name):
                if name not in self.ops:
                    break
        self.ops[name] = op
        attrs["T"] = attr_of(self.node, "T") or FLOAT
        self.result.append({"name": name, "op": op, "input": inputs, "attr": attrs})
        return self.output_of(name, op)

    cdef dict attrs_among(self, tuple names):
        cdef dict attrs = self.node.get("attr") or {}
        return {name: attrs[name] for name in names if attrs.get(name)}

    cdef str take(self):
        if not self.operands:
            raise self.refusal("has too few inputs")
        return self.operands.pop()

    cdef str output_of(self, str name, str op):
        return f"{name}:{OUTPUT_NAMES.get(op, 'output')}:0" if self.is_in_function else name

    cdef object refusal(self, str cause):
        return ValueError(f"node {self.node['name']!r} ({self.node['op']}) {cause}")


cdef bint has_channels_first(dict node) except -1:
    layout = attr_of(node, "data_format").get("s")
    return bool(layout) and decoded_bytes(layout).startswith(b"NC")
