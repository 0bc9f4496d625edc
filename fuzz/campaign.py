"""The fuzzing loop. It runs in a child process, which is watched, and started again if it dies."""

import ctypes
import faulthandler
import hashlib
import importlib
import mmap
import os
import pkgutil
import re
import signal
import time
import traceback
import warnings
from pathlib import Path
from random import Random

import graphcore._core
from fuzz.sanitized import COVERAGE, MEMORY_LIMIT_MB, WORK
from fuzz.targets import TARGETS

CORPUS, FINDINGS, CHILD_LOG = WORK / "corpus", WORK / "findings", WORK / "child.log"
SECONDS_PER_INPUT = 30  # of CPU; sanitizers slow the core about tenfold
LONGEST_INPUT = 1 << 20
LONGEST_KEPT = 30_000
SLOWEST_KEPT = 0.1  # seconds


class Progress(ctypes.Structure):
    """In memory that a child shares with its parent."""

    _fields_ = (
        ("tried", ctypes.c_int64),
        ("findings", ctypes.c_int64),
        ("replayed", ctypes.c_bool),  # coverage holds the whole corpus
        ("interrupted", ctypes.c_bool),
        ("target", ctypes.c_char * 32),
        ("size", ctypes.c_int64),
        ("input", ctypes.c_ubyte * LONGEST_INPUT),
    )


progress = Progress.from_buffer(mmap.mmap(-1, ctypes.sizeof(Progress)))
blocks_seen = ctypes.CDLL(str(COVERAGE)).blocks_seen


def record_finding(cause: str, report: str) -> None:
    """Keeps the shortest input for each cause."""
    path = FINDINGS / f"{progress.target.decode()}-{hashlib.sha1(cause.encode()).hexdigest()[:10]}"
    progress.findings += 1
    if not path.exists():
        print(f"{path}: {cause}", flush=True)
    elif path.stat().st_size <= progress.size:
        return
    path.write_bytes(ctypes.string_at(progress.input, progress.size))
    path.with_suffix(".txt").write_text(f"{cause}\n{report}", errors="backslashreplace")


def is_worth_keeping(target: str, data: bytes) -> bool:
    """Runs an input. Does it pass, quickly, by a new way?"""
    progress.target, progress.size = target.encode(), len(data)
    ctypes.memmove(progress.input, data, len(data))
    progress.tried += 1
    blocks, start = blocks_seen(), time.process_time()
    signal.setitimer(signal.ITIMER_PROF, SECONDS_PER_INPUT)
    try:
        TARGETS[target].check(data)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
        record_finding(cause, traceback.format_exc())
        return False
    return blocks_seen() > blocks and len(data) <= LONGEST_KEPT and time.process_time() - start < SLOWEST_KEPT


def read_corpus(target: str) -> list[bytes]:
    (CORPUS / target).mkdir(parents=True, exist_ok=True)
    return [path.read_bytes()[:LONGEST_INPUT] for path in sorted((CORPUS / target).iterdir())]


def fuzz(targets: list[str], seconds: float) -> None:
    random = Random()
    corpus = {target: read_corpus(target) for target in targets}
    if not progress.replayed:
        progress.replayed = True
        for target in targets:
            for data in corpus[target]:
                is_worth_keeping(target, data)
    spent = dict.fromkeys(targets, 0.0)
    while (start := time.process_time()) < seconds and not progress.interrupted:
        target = min(targets, key=lambda name: spent[name] / TARGETS[name].share)
        generate, mutate, kept = TARGETS[target].generate, TARGETS[target].mutate, corpus[target]
        data = random.choice(kept) if kept and random.random() < 0.8 else generate(random)
        # A short walk gets past inputs that are only a step towards something new.
        for _ in range(4):
            data = mutate(random, data, random.choice(kept or [data]))[:LONGEST_INPUT]
            if is_worth_keeping(target, data):
                kept.append(data)
                (CORPUS / target / hashlib.sha1(data).hexdigest()).write_bytes(data)
        spent[target] += time.process_time() - start


def run_child(targets: list[str], seconds: float) -> None:
    os.dup2(os.open(CHILD_LOG, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    libc = ctypes.CDLL(None)
    libc.signal(signal.SIGPROF, libc.abort)  # a Python handler would wait for the core to return
    faulthandler.enable()
    warnings.simplefilter("ignore")
    try:
        fuzz(targets, seconds)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def watch(child: int) -> tuple[int, float]:
    """Its exit status and CPU time."""
    while True:
        ended, status, usage = os.wait4(child, os.WNOHANG)
        if ended:
            return status, usage.ru_utime + usage.ru_stime
        resident_pages = int(Path(f"/proc/{child}/statm").read_text().split()[1])
        if resident_pages * mmap.PAGESIZE >> 20 > MEMORY_LIMIT_MB:
            os.kill(child, signal.SIGABRT)
            time.sleep(5)
        time.sleep(0.2)


def run(targets: list[str] | None, seconds: float) -> bool:
    """Was anything found?"""
    FINDINGS.mkdir(exist_ok=True)
    # Coverage goes by address, so every child must find the modules in the same place.
    for module in pkgutil.walk_packages(graphcore._core.__path__, "graphcore._core."):
        importlib.import_module(module.name)
    spent = 0.0
    signal.signal(signal.SIGINT, lambda *_: setattr(progress, "interrupted", True))
    while spent < seconds and not progress.interrupted:
        if not (child := os.fork()):
            run_child(targets or list(TARGETS), seconds - spent)
        status, child_seconds = watch(child)
        spent += child_seconds
        if status:
            report = CHILD_LOG.read_text(errors="replace")
            places = re.findall(r"__pyx_\w+?_core_(\w+)", report)[:2] or report.splitlines()[-1:]
            record_finding(f"crash, hang or runaway memory in {' < '.join(places)}", report)
    print(
        f"{progress.tried:,} inputs in {spent / 60:.1f} CPU minutes reached {blocks_seen():,} blocks; "
        f"{progress.findings} failed"
    )
    return bool(progress.findings)


def replay(paths: list[str]) -> None:
    for path in map(Path, paths):
        TARGETS[path.name.partition("-")[0]].check(path.read_bytes())
