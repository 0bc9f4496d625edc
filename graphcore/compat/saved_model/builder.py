"""TensorFlow 1's builder, which writes a SavedModel from a session."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from graphcore._core.views.elements import Operation, Tensor
from graphcore.compat import variables
from graphcore.compat.building.basics import group
from graphcore.compat.graph_keys import GraphKeys
from graphcore.compat.io import write_graph
from graphcore.compat.saved_model import constants
from graphcore.compat.saved_model.signature_defs import build_tensor_info, predict_signature_def
from graphcore.compat.savers import Saver
from graphcore.compat.sessions import Session
from graphcore.files.atomic import atomic_folder, copy_file
from graphcore.files.local_files import AnyPath, local_path, translated_errors
from graphcore.graph import get_default_graph
from graphcore.messages import AssetFileDef, MetaGraphDef, SavedModel, SignatureDef
from graphcore.names import numbered


class SavedModelBuilder:
    def __init__(self, export_dir: AnyPath) -> None:
        self._folder = local_path(export_dir)
        self._saved_model = SavedModel(saved_model_schema_version=constants.SAVED_MODEL_SCHEMA_VERSION)
        self._assets: dict[str, str] = {}  # This maps each name in the folder of assets to its source.
        _require_vacant(self._folder)
        with translated_errors(self._folder):
            os.makedirs(self._folder, exist_ok=True)

    def add_meta_graph_and_variables(
        self,
        sess: Session,
        tags: Iterable[str],
        signature_def_map: Mapping[str, SignatureDef] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Writes the session's variables, and adds its graph. It comes first, and only once."""
        if self._saved_model.meta_graphs:
            raise AssertionError("The variables have been written. Add any other graph with add_meta_graph.")
        _require_complete(signature_def_map or {})
        with sess.graph.as_default():
            saver = saver or _saver_of_all(sess)
            folder = os.path.join(self._folder, constants.VARIABLES_DIRECTORY)
            os.makedirs(folder, exist_ok=True)
            if saver is not None:
                prefix = os.path.join(folder, constants.VARIABLES_FILENAME)
                saver.save(sess, prefix, write_meta_graph=False, write_state=False)
            options = {"clear_devices": clear_devices, "strip_default_attrs": strip_default_attrs}
            self._add(tags, signature_def_map, assets_collection, main_op or legacy_init_op, saver, options)

    def add_meta_graph(
        self,
        tags: Iterable[str],
        signature_def_map: Mapping[str, SignatureDef] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Adds the default graph, which shares the variables of the first."""
        if not self._saved_model.meta_graphs:
            raise AssertionError("Call add_meta_graph_and_variables first.")
        _require_complete(signature_def_map or {})
        saver = saver or (Saver() if variables.global_variables() else None)
        options = {"clear_devices": clear_devices, "strip_default_attrs": strip_default_attrs}
        self._add(tags, signature_def_map, assets_collection, main_op or legacy_init_op, saver, options)

    def save(self, as_text: bool = False) -> bytes:
        """Writes the graphs and assets, and returns the path of the file with the graphs."""
        for name, source in self._assets.items():
            with translated_errors(source):
                os.makedirs(folder := os.path.join(self._folder, constants.ASSETS_DIRECTORY), exist_ok=True)
                copy_file(source, os.path.join(folder, name))
        name = constants.SAVED_MODEL_FILENAME_PBTXT if as_text else constants.SAVED_MODEL_FILENAME_PB
        return os.fsencode(write_graph(self._saved_model, self._folder, name, as_text))

    def _add(
        self,
        tags: Iterable[str],
        signatures: Mapping[str, SignatureDef] | None,
        assets: Iterable[Tensor] | None,
        init_op: Operation | None,
        saver: Saver | None,
        options: dict[str, Any],
    ) -> None:
        from graphcore.compat.meta_graphs import export_meta_graph

        meta_graph = export_meta_graph(saver_def=saver and saver.saver_def, **options)
        meta_graph.meta_info_def.tags.extend(tags)
        for key, signature in (signatures or {}).items():
            meta_graph.signature_def[key].ParseFromString(signature.SerializeToString())
        if init_op is not None:
            meta_graph.collection_def.pop(constants.LEGACY_INIT_OP_KEY, None)
            meta_graph.collection_def[constants.MAIN_OP_KEY].node_list.value[:] = [init_op.name]
        if assets:
            self._add_assets(meta_graph, assets)
        self._saved_model.meta_graphs.append(meta_graph)

    def _add_assets(self, meta_graph: MetaGraphDef, assets: Iterable[Tensor]) -> None:
        packed = meta_graph.collection_def[constants.ASSETS_KEY].any_list.value
        del packed[:]
        for tensor in assets:
            if tensor.op.type != "Const" or len(paths := tensor.op.get_attr("value").string_val) != 1:
                raise TypeError(f"An asset is a constant with the path of a file, unlike {tensor!r}.")
            source = os.fsdecode(paths[0])
            names = numbered(os.path.basename(source))
            name = next(one for one in names if self._assets.setdefault(one, source) == source)
            packed.add().Pack(AssetFileDef(filename=name, tensor_info=build_tensor_info(tensor)))


def simple_save(
    session: Session,
    export_dir: AnyPath,
    inputs: Mapping[str, Tensor],
    outputs: Mapping[str, Tensor],
    legacy_init_op: Operation | None = None,
) -> None:
    signatures = {constants.DEFAULT_SERVING_SIGNATURE_DEF_KEY: predict_signature_def(inputs, outputs)}
    assets, folder = session.graph.get_collection(GraphKeys.ASSET_FILEPATHS), local_path(export_dir)
    _require_vacant(folder)
    with translated_errors(folder), atomic_folder(folder) as temporary:
        builder, tags = SavedModelBuilder(temporary), [constants.SERVING]
        builder.add_meta_graph_and_variables(session, tags, signatures, assets, legacy_init_op, True)
        builder.save()


def _require_vacant(folder: str) -> None:
    if os.path.exists(folder) and (not os.path.isdir(folder) or os.listdir(folder)):
        raise AssertionError(f"{folder} exists already, and is not an empty folder.")


def main_op() -> Operation:
    initializers = variables.global_variables_initializer(), variables.local_variables_initializer()
    return group(*initializers, variables.tables_initializer())


def _saver_of_all(sess: Session) -> Saver | None:
    """A model of TensorFlow 2 lists its variables in no collection, so those with a value are added."""
    from graphcore.compat.session_steps import key_of

    graph = get_default_graph()
    listed = {one.op for one in variables.global_variables() + variables.local_variables()}
    ops = (graph.get_operation_by_name(name) for name in graph.variables)
    unlisted = [
        op.outputs[0]
        for op in ops
        if op not in listed and (key_of(op) in sess._state or graph.variables[op.name].value is not None)
    ]
    saved = variables.global_variables() + unlisted
    return Saver(saved) if saved else None


def _require_complete(signatures: Mapping[str, SignatureDef]) -> None:
    for name, signature in signatures.items():
        if name in (constants.INIT_OP_SIGNATURE_KEY, constants.TRAIN_OP_SIGNATURE_KEY):
            raise KeyError(f"The key {name!r} is reserved for a model's own ops.")
        for key, info in [*signature.inputs.items(), *signature.outputs.items()]:
            if not info.WhichOneof("encoding") or not (info.dtype or info.HasField("composite_tensor")):
                raise AssertionError(f"{key!r} of the signature {name!r} needs a tensor's name and dtype.")
