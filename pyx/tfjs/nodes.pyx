"""Works on nodes as `json.loads` gives them. Any other form raises TypeError, AttributeError or KeyError."""

from graphcore.names import node_of

cdef str CONVERTER_DEVICE = "/device:CPU:0"  # The converter puts products there only so that they are fused.


cpdef dict attr_of(dict node, str name):
    cdef dict attrs = node.get("attr") or {}
    return attrs.get(name) or {}


cpdef rewire(list nodes, follow, dict function=None):
    cdef dict node
    for node in nodes:
        if node.get("input"):
            node["input"] = [follow(name) for name in node["input"]]
    if function:
        for key in ("ret", "controlRet"):
            if function.get(key):
                function[key] = {result: follow(name) for result, name in function[key].items()}


def by_name(list nodes not None):
    return {node["name"]: node for node in nodes}


def restore_nodes(list nodes not None, weights, dict function):
    """Gives the constants their values, and drops what TensorFlow.js ignores.

    Returns the length of each constant by its name, or 0 for one that is no vector.
    """
    cdef dict node, attrs
    lengths, fill = {}, weights.fill
    for position, item in enumerate(nodes):
        if not (isinstance(item, dict) and "name" in <dict>item and "op" in <dict>item):
            raise ValueError(f"node {position} lacks a name or an op")
        node = item
        if node["op"] == "Const":
            lengths[node["name"]] = fill(node)
        if node.get("device") == CONVERTER_DEVICE:
            del node["device"]
        attrs = node.get("attr") or None
        if attrs is not None:
            attrs.pop("_class", None)  # It often names a node that the converter removed.
    return remove_prefix(nodes, lengths, function) if function and lengths else lengths


cdef dict remove_prefix(list nodes, dict constants, dict function):
    """The converter puts a function's name before those of its constants, and this takes it off again.

    The converter misses control inputs and results, and renames inputs that merely start with such a name.
    """
    prefix, names = f"{function['signature']['name']}/", {node["name"] for node in nodes}
    for name in constants:
        if not name.startswith(prefix) or name.removeprefix(prefix) in names:
            return constants
    others = names - constants.keys()

    def plain(str name):
        if prefix not in name or node_of(name) in others:
            return name
        return "^" * name.startswith("^") + name.lstrip("^").removeprefix(prefix)

    for node in nodes:
        node["name"] = plain(node["name"])
    rewire(nodes, plain, function)
    return {plain(name): length for name, length in constants.items()}
