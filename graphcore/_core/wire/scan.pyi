"""The scan of a GraphDef."""
