"""The state that a frozen graph cannot have."""

from graphcore._core.edit import surveys
from graphcore._core.edit.resources import Resource, Use
from graphcore.graph import Graph
from graphcore.transforms.drafts import PLACEHOLDERS
from graphcore.transforms.state import Part, Setup, described
from graphcore.wording import some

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
        advice += _advice_on_training(part, graph)
    elif not any(resource.is_variable or setup.restores(resource) for resource in faults):
        advice += _advice_on_initialising(setup, graph)
    kinds = ([faults[one] for one in faults if one.is_variable is flag] for flag in (False, True))
    causes = "; ".join(some(kind, "; ") for kind in kinds if kind)  # so that neither crowds out the other
    raise ValueError(f"Cannot freeze: {causes}.{advice}")


def _advice_on_training(part: Part, graph: Graph) -> str:
    inputs = (op.outputs[0] for kind in PLACEHOLDERS for op in graph._operations_of_type(kind))
    flags = [one for one in inputs if one.dtype.is_bool and not one.shape.rank and one.op.name in part.draft]
    guess = f": perhaps {some((repr(flag.name) for flag in flags), ' or ')}" if flags else ""
    return f" If only training does this, first use fix_inputs on the input that chooses training{guess}."


def _advice_on_initialising(setup: Setup, graph: Graph) -> str:
    if not setup.init_op or not graph._find_operation(setup.init_op):
        return ""
    return (
        f" Or name the signature and add the init op {setup.init_op!r} to the outputs: it must run first, "
        "as it does once the result is exported as a SavedModel."
    )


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
