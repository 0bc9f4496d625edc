"""Writes protobuf's wire format."""
