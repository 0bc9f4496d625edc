"""The helpers of `tf.train` that choose which entry of a checkpoint each variable takes."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NoReturn

from graphcore._core.building.op_functions import op_function
from graphcore.compat import variables
from graphcore.compat.checkpoint_readers import load_checkpoint
from graphcore.compat.savers import _named
from graphcore.compat.variable_scopes import _shared_variables
from graphcore.compat.variables import Variable
from graphcore.files.local_files import AnyPath
from graphcore.graph import get_default_graph


class ExponentialMovingAverage:
    """Names the averages that training has stored, so that a saver can restore them. It computes none."""

    def __init__(
        self,
        decay: object,
        num_updates: object = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self.name = name

    def apply(self, var_list: object = None) -> NoReturn:
        raise NotImplementedError("graphcore does not train. To restore averages, use variables_to_restore.")

    def average_name(self, var: Variable) -> str:
        return var.graph.unique_name(f"{var.op.name}/{self.name}", mark_as_used=False)

    def variables_to_restore(
        self, moving_avg_variables: Iterable[Variable] | None = None
    ) -> dict[str, Variable]:
        """Maps entries to the global variables. By default, the trainable ones take their averages."""
        if moving_avg_variables is None:
            moving_avg_variables = variables.trainable_variables() + variables.moving_average_variables()
        averaged = {self.average_name(one): one for one in moving_avg_variables}
        taken = {one.op for one in averaged.values()}
        others = {one.op.name: one for one in variables.global_variables() if one.op not in taken}
        return averaged | {name: one for name, one in others.items() if name not in averaged}


def init_from_checkpoint(ckpt_dir_or_file: AnyPath, assignment_map: Any) -> None:
    """Gives variables new initializers, which read the checkpoint. A refusal changes none of them.

    A key is an entry, or a scope that ends in a slash. Names in the values are those of `get_variable`.
    """
    checkpoint, graph = load_checkpoint(ckpt_dir_or_file)._checkpoint, get_default_graph()
    pairs = assignment_map.items() if isinstance(assignment_map, Mapping) else assignment_map
    initializers = {}
    with graph._transaction(), graph.control_dependencies(None), graph.name_scope(None):
        for entry, variable in _assigned(pairs):
            if entry not in checkpoint:
                raise ValueError(f"{checkpoint.prefix} has no entry {entry!r} for {variable.name!r}.")
            ((_, part, _),) = _named({entry: variable})
            if not part and not variable.shape.is_compatible_with(checkpoint.shape(entry)):
                raise ValueError(f"{variable!r} cannot take {entry!r}, of shape {checkpoint.shape(entry)}.")
            (value,) = op_function("RestoreV2")(
                prefix=checkpoint.prefix,
                tensor_names=[entry],
                shape_and_slices=[part],
                dtypes=[variable.dtype.base_dtype],
                name="checkpoint_initializer",
            )
            value.set_shape(variable.shape)
            initializers[variable] = variable.assign(value, read_value=False), value
    for variable, (initializer, value) in initializers.items():
        variable.initializer, variable._initial_value = initializer, value


def _assigned(pairs: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Variable]]:
    """Yields each variable, or part of one, with the name of its entry."""
    shared = _shared_variables()
    for source, given in pairs:
        target = shared.get(given, given) if isinstance(given, str) else given
        if not isinstance(target, str):
            yield from ((source, one) for one in (target if isinstance(target, list | tuple) else [target]))
        elif not source.endswith("/"):
            raise ValueError(
                f"get_variable made no {target!r}. If it is a scope, {source!r} must end in '/'."
            )
        else:
            scope = target[: target.rfind("/") + 1].removeprefix("/")
            for name, one in shared.items():
                if name.startswith(scope):
                    yield source.removeprefix("/") + name.removeprefix(scope), one
