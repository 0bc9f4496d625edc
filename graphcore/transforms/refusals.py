"""The state that a frozen graph cannot have."""

from graphcore._core.edit import surveys
from graphcore._core.edit.resources import Resource, Use
from graphcore.graph import Graph
from graphcore.transforms.state import Part, Setup, described, some

_WRITING_OPS = ("Assign", "Resource", "Destroy")  # how their names start; reads are no uses


def require_freezable(part: Part, setup: Setup, graph: Graph) -> None:
    """ValueError with every variable and table that stands in the way, and the tensors to cut at."""
    faults = {
        resource: fault for resource in part.tracer.resources.values() if (fault := _fault(resource, setup))
    }
    if not faults:
        return
    tensors = surveys.tensors_after(part.instances, [use.top for resource in faults for use in resource.uses])
    advice = ""
    if tensors:
        is_inside_calls = any(graph._find_tensor(name) is None for name in tensors)
        first = ", after inline_functions," if is_inside_calls else ""
        advice = f" To do without, cut the graph{first} at {', '.join(map(repr, tensors))}."
    if any(resource.is_variable and resource.uses for resource in faults):
        advice += " If only training does this, first fix the input that chooses training, with fix_inputs."
    kinds = ([faults[one] for one in faults if one.is_variable is flag] for flag in (False, True))
    causes = "; ".join(some(kind, "; ") for kind in kinds if kind)  # so that neither crowds out the other
    raise ValueError(f"Cannot freeze: {causes}.{advice}")


def _fault(resource: Resource, setup: Setup) -> str | None:
    subject = described(resource)
    if not resource.is_variable:
        return f"the contents of {subject} would be lost" if setup.would_lose(resource) else None
    if writes := list(filter(_writes, resource.uses)):
        return f"the outputs write {subject}, in {_place(writes[0])}"
    if resource.uses:
        return f"{subject} is needed as a variable by {_place(resource.uses[0])}"
    if resource.function:
        return f"{subject} is made inside function {resource.function!r}"
    return None


def _writes(use: Use) -> bool:
    return use.takes_ref or use.op.startswith(_WRITING_OPS)


def _place(use: Use) -> str:
    return f"{use.op} node {use.name!r}"
