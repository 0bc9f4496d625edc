import pytest

import graphcore as tf


def test_a_writer_keeps_its_file_and_loses_nothing_when_dropped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writer, records = tf.io.TFRecordWriter("records"), [b"", b"a" * 300_000, b"last"]
    monkeypatch.chdir(tmp_path.parent)
    for record in ("text", *records):
        writer.write(record)
    del writer
    assert list(tf.io.tf_record_iterator(tmp_path / "records")) == [b"text", *records]


def test_a_reader_goes_on_when_the_file_grows(tmp_path):
    path = tmp_path / "records"
    with pytest.raises(tf.errors.NotFoundError):
        tf.io.tf_record_iterator(path)
    with tf.io.TFRecordWriter(path) as writer:
        reader = tf.io.tf_record_iterator(path)
        assert list(reader) == []
        writer.write(b"record")
    whole = path.read_bytes()
    path.write_bytes(whole[:-5])
    with pytest.raises(tf.errors.DataLossError, match="cut short"):
        next(reader)
    path.write_bytes(whole)
    assert list(reader) == [b"record"]


def test_a_false_length_allocates_nothing(tmp_path):
    (tmp_path / "records").write_bytes(b"\xff" * 40)
    with pytest.raises(tf.errors.DataLossError, match="damaged"):
        list(tf.io.tf_record_iterator(tmp_path / "records"))


def test_a_flipped_byte_is_found_wherever_it_is(tmp_path):
    with tf.io.TFRecordWriter(path := tmp_path / "records") as writer:
        writer.write(b"one")
        writer.write(b"two")
    whole = path.read_bytes()
    for at in range(len(whole) // 2, len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        reader = tf.io.tf_record_iterator(path)
        assert next(reader) == b"one"
        with pytest.raises(tf.errors.DataLossError):
            next(reader)
