from graphcore._core.dims.shapes cimport Shape"""
