import pickle

import pytest

from graphcore.devices import DeviceSpec, canonical_name


@pytest.mark.parametrize(
    ("device", "name"),
    [
        (None, ""),
        ("cpu", "/device:CPU:*"),
        ("/gpu:1/task:2/job:a", "/job:a/task:2/device:GPU:1"),
        ("/device:XLA_CPU:0", "/device:XLA_CPU:0"),
        (DeviceSpec(replica=0, device_type="gpu"), "/replica:0/device:GPU:*"),
    ],
)
def test_canonical_names(device, name):
    assert canonical_name(device) == name


@pytest.mark.parametrize(
    ("device", "cause"),
    [("/cpu:0/gpu:0", "more than one"), ("/task:x", "a number"), ("/disk:0", "is no job")],
)
def test_bad_names(device, cause):
    with pytest.raises(ValueError, match=cause):
        DeviceSpec.from_string(device)


def test_only_merge_from_changes_a_spec():
    outer, inner = DeviceSpec.from_string("/job:a/gpu:1"), DeviceSpec(device_type="CPU")
    assert outer.make_merged_spec(inner).to_string() == "/job:a/device:CPU:1"
    assert outer.replace(job=None).to_string() == "/device:GPU:1"
    assert pickle.loads(pickle.dumps(outer)) == DeviceSpec("a", None, None, "GPU", 1)
    outer.merge_from(inner)
    assert outer.device_type == "CPU"


def test_the_name_follows_every_change():
    spec = DeviceSpec(job="a")
    names = [spec.to_string()]
    changes = {"job": "b", "replica": 1, "task": 2, "device_type": "gpu", "device_index": 3}
    for field, value in changes.items():
        setattr(spec, field, value)
        names.append(spec.to_string())
    assert len(set(names)) == 6
    spec.merge_from(DeviceSpec(task=4))
    assert spec.to_string() == "/job:b/replica:1/task:4/device:GPU:3"
    assert spec.parse_from_string("/cpu:0").to_string() == "/device:CPU:0"
