"""The shapes that a GraphDef records in `_output_shapes`."""
