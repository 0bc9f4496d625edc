import os
import subprocess
import sys

import pytest

SCRIPT = """
import os, signal, threading
import graphcore

busy, own, idle = graphcore.Graph(), graphcore.Graph(), graphcore.Graph()
inside, done = threading.Event(), threading.Event()

def work():
    with busy._transaction():
        inside.set()
        done.wait()

def use(graph):
    try:
        graph.get_operations(), graph.unique_name("a")
        print("used", flush=True)
    except RuntimeError as error:
        print("refused" if "forked" in str(error) else error, flush=True)

threading.Thread(target=work).start()
inside.wait()
with own._transaction():
    child = os.fork()
if child == 0:
    signal.alarm(10)
    for graph in busy, own, idle:
        (thread := threading.Thread(target=use, args=[graph])).start()
        thread.join()
    os._exit(0)
os.wait()
done.set()
use(busy)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_is_refused_only_the_graph_that_another_thread_held():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=60)
    assert done.stdout.split() == ["refused", "used", "used", "used"], done.stderr
