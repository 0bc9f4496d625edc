import os
from contextlib import contextmanager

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


@pytest.mark.skipif(os.name == "nt", reason="Windows renames no open file")
def test_a_writer_follows_its_file_through_a_rename(tmp_path):
    with tf.io.TFRecordWriter(tmp_path / "partial") as writer:
        writer.write(b"one")
        writer.flush()
        writer.write(b"two")
        os.rename(tmp_path / "partial", tmp_path / "whole")
    assert os.listdir(tmp_path) == ["whole"]
    assert list(tf.io.tf_record_iterator(tmp_path / "whole")) == [b"one", b"two"]


@contextmanager
def full_disk():
    """A write fails part of the way, once its file has 100 bytes."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(tf.errors.OutOfRangeError, match="records"):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_batch_that_fails_is_written_later(tmp_path):
    with tf.io.TFRecordWriter(path := tmp_path / "records") as writer:
        writer.write(b"first")
        writer.flush()
        writer.write(large := b"a" * 300_000)
        with full_disk():
            writer.flush()
        with full_disk():
            writer.write(b"refused")
        assert list(tf.io.tf_record_iterator(path)) == [b"first"]
        writer.write(b"last")
    assert list(tf.io.tf_record_iterator(path)) == [b"first", large, b"last"]


def test_a_close_that_fails_still_closes(tmp_path):
    writer = tf.io.TFRecordWriter(path := tmp_path / "records")
    writer.write(b"a" * 200)
    with full_disk():
        writer.close()
    writer.close()
    with pytest.raises(tf.errors.FailedPreconditionError, match="closed"):
        writer.write(b"late")
    del writer
    assert path.read_bytes() == b""
