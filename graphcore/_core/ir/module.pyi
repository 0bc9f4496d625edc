from graphcore._core.ir.graph import IrGraph

class Module:
    @property
    def graph(self) -> IrGraph: ...

def unchecked_module(graph_def: bytes | memoryview, sharing: Module | None = None) -> Module: ...
