import subprocess
import sys
import threading

import pytest

from graphcore._core.base.threads import Beside, claim_view


def test_the_work_runs_in_another_thread_while_the_block_does():
    done, threads = threading.Event(), []
    with Beside(lambda: (threads.append(threading.get_ident()), done.set())):
        assert done.wait(60)
    assert threads != [threading.get_ident()]


def test_the_work_runs_once_however_short_the_block_is():
    runs = []
    for count in range(200):
        with Beside(lambda: runs.append(None)):
            pass
        assert len(runs) == count + 1


def test_an_error_of_the_work_is_raised_unless_the_block_has_its_own():
    with pytest.raises(ZeroDivisionError), Beside(lambda: 1 / 0):
        pass
    with pytest.raises(KeyError), Beside(lambda: 1 / 0):
        raise KeyError


EXITS_DURING_A_LOAD = """
import ctypes, threading, time, graphcore

node = graphcore.GraphDef(node=[{"name": "n#######", "op": "NoOp"}]).SerializeToString()
content = b"".join(node.replace(b"#######", b"%07d" % number) for number in range(2_000_000))
libc = ctypes.CDLL(None)
# The process lingers for half a second after the interpreter has gone.
libc["__cxa_atexit"](libc.usleep, ctypes.c_void_p(500_000), None)
threading.Thread(target=graphcore.load, args=[content], daemon=True).start()
time.sleep(0.02)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it calls glibc")
def test_a_daemon_thread_may_be_loading_when_the_process_exits():
    assert subprocess.run([sys.executable, "-c", EXITS_DURING_A_LOAD]).returncode == 0


@pytest.mark.parametrize("size", [0, 1, 1 << 21, (1 << 22) + 5])
def test_claiming_pages_stays_within_the_view(size):
    memory = bytearray(b"x" * (size + 2))
    claim_view(memoryview(memory)[1:-1])
    assert memory[:1] + memory[-1:] == b"xx"
    assert (0 in memory) == (size > 0)
    with pytest.raises(ValueError, match="writable"):
        claim_view(memoryview(b"x"))
