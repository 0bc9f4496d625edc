"""Scripts that look into a training run see the same with either library."""

import pytest
from twin_runs import assert_alike, tensorflow


@pytest.fixture(scope="module", params=[False, True], ids=["ref", "resource"])
def folder(request, tmp_path_factory):
    tf, folder = tensorflow, tmp_path_factory.mktemp("run")
    with tf.Graph().as_default(), tf.variable_scope("", use_resource=request.param), tf.device("/cpu:0"):
        x = tf.placeholder(tf.float32, [None, 4], name="x")
        w = tf.get_variable("layer/w", [4, 2], partitioner=tf.fixed_size_partitioner(2))
        loss = tf.reduce_sum(x @ w)
        tf.train.AdamOptimizer().minimize(loss, tf.train.get_or_create_global_step())
        tf.metrics.mean(loss)
        for key, value in {"losses": loss, "number": 3, "rate": 0.5, "text": "abc"}.items():
            tf.add_to_collection(key, value)
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            tf.train.Saver().save(session, str(folder / "model"), global_step=7)
    return str(folder)


@pytest.mark.parametrize("outer", ["", "outer"])
@pytest.mark.parametrize("options", [{}, {"clear_devices": True}, {"import_scope": "copy"}])
def test_import_meta_graph(folder, outer, options):
    def script(tf):
        with tf.name_scope(outer):
            saver = tf.train.import_meta_graph(tf.train.latest_checkpoint(folder) + ".meta", **options)
        keys = sorted(tf.get_default_graph().get_all_collection_keys())
        variables = tf.global_variables() + tf.local_variables() + tf.trainable_variables(".*part_1")
        return (
            saver.as_saver_def(),
            [(key, tf.get_collection(key)) for key in keys],
            [(v.op, v.get_shape(), v.dtype, v.trainable, v.initializer, v.device) for v in variables],
        )

    assert_alike(script)


@pytest.mark.parametrize(
    "source",
    [
        "tf.train.latest_checkpoint(folder), tf.train.latest_checkpoint(folder + '/none')",
        "tf.train.list_variables(folder)",
        "tf.train.load_variable(folder, 'layer/w:0'), tf.train.load_variable(folder, 'global_step')",
        "tf.train.load_variable(folder, 'none')",
        "sorted(tf.train.load_checkpoint(folder).get_variable_to_dtype_map().items())",
        "tf.train.NewCheckpointReader(folder + '/model-7').has_tensor('layer/w')",
    ],
)
def test_checkpoint_readers(folder, source):
    assert_alike(lambda tf: eval(source, {"tf": tf, "folder": folder}))
