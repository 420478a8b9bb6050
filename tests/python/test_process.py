"""How the package shares a process: signals, threads, callbacks, output streams and libraries."""

import io
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import impasto
import numpy as np
import pytest
from conftest import CPU, run_python

pytestmark = pytest.mark.usefixtures("workspace")

TRAINING = {"photos": "photos", "method": "photo-only", "backbone": "random:resnet18", "size": 32, **CPU}
ENDLESS = TRAINING | {"config": {"steps": 1_000_000, "batch_size": 2}}


@pytest.fixture
def sigint_handler():
    """A shell's background job inherits an ignored SIGINT, and Python then installs no handler."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def test_import_changes_no_process_state():
    source = """
import ctypes, os, numpy
def read_state():
    status = [line for line in open("/proc/self/status") if line.startswith(("SigCgt", "SigIgn", "SigBlk", "Threads"))]
    environment = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    variables = []
    while variable := environment[len(variables)]:
        variables.append(variable)
    return status, variables, os.getcwd(), numpy.float32(1e-40) * 2 > 0
before = read_state()
import impasto
assert read_state() == before, (read_state(), before)
"""
    run_python(source, OMP_NUM_THREADS="2")


def test_thread_count_is_restored_and_forked_children_do_not_hang():
    source = """
import ctypes, os, impasto, numpy
embedder = impasto.Embedder(device="cpu", threads=3)
vectors = embedder.embed("art").vectors
print(ctypes.CDLL("libgomp.so.1").omp_get_max_threads())
if os.fork() == 0:
    os._exit(0 if numpy.allclose(embedder.embed("art").vectors, vectors, atol=1e-4) else 1)
print(os.wait()[1])
"""
    assert run_python(source, OMP_NUM_THREADS="2").split() == ["2", "0"]


def test_module_needs_no_particular_cxx_runtime():
    symbols = subprocess.check_output(["objdump", "-T", impasto._core.__file__], text=True)
    assert "GLIBC_" in symbols and "GLIBCXX_" not in symbols and "CXXABI_" not in symbols


def test_ctrl_c_leaves_a_resumable_run(sigint_handler):
    arguments = TRAINING | {"config": {"steps": 4, "batch_size": 2}}

    def interrupt(record):
        if record["step"] == 3:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        impasto.adapt(output="stopped", on_metrics=interrupt, checkpoint_every=0, **arguments)
    assert not Path("stopped/model.safetensors").exists()
    records = []
    impasto.adapt(output="stopped", on_metrics=records.append, checkpoint_every=0, resume=True, **arguments)
    assert [record["step"] for record in records] == [3, 4]
    impasto.adapt(output="unbroken", **arguments)
    assert Path("stopped/model.safetensors").read_bytes() == Path("unbroken/model.safetensors").read_bytes()


def test_ctrl_c_interrupts_a_job_that_calls_no_python(sigint_handler):
    """The other thread runs only because the job releases the GIL."""
    is_done = threading.Event()

    def interrupt():
        while not Path("run/config.toml").exists():
            if is_done.wait(0.01):
                return
        os.kill(os.getpid(), signal.SIGINT)

    thread = threading.Thread(target=interrupt)
    thread.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            impasto.adapt(output="run", verbose=False, **ENDLESS)
    finally:
        is_done.set()
        thread.join()


def test_callback_may_call_the_package_and_its_exception_propagates():
    error = LookupError("from the callback")

    def raise_error(record):
        assert impasto.embed("art/boat", **CPU).vectors.shape == (4, 16)
        raise error

    with pytest.raises(LookupError) as caught:
        impasto.adapt(photos="photos", art="art", output="run", on_metrics=raise_error, **CPU)
    assert caught.value is error
    impasto.adapt(photos="photos", art="art", output="run", resume=True, **CPU)
    assert impasto.load("run", **CPU).classes == ["boat", "horse"]


def test_threads_share_a_model():
    embedder = impasto.Embedder(**CPU)
    results = []
    threads = [threading.Thread(target=lambda: results.append(embedder.embed("art").vectors)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    np.testing.assert_array_equal(results, [embedder.embed("art").vectors] * 4)


def test_notebook_progress_is_one_line_without_escape_sequences(monkeypatch):
    class Stream(io.StringIO):
        def write(self, text):
            super().write(text)
            if self.getvalue().count("remaining") == 2 and "remaining" in text:
                raise KeyboardInterrupt

    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setattr(sys, "stderr", stream := Stream())
    with pytest.raises(KeyboardInterrupt):
        impasto.adapt(output="run", **ENDLESS)
    assert re.search(r"(\r\w[^\r\n]* \[ {20}\] \d+/1000000, [^\r\n]*){2}\r +\r$", stream.getvalue())
    assert "\x1b" not in stream.getvalue()


def test_verbose(capfd):
    impasto.adapt(photos="photos", art="art", output="quiet", verbose=False, **CPU)
    assert capfd.readouterr() == ("", "")
