"""The kernel cache, across processes."""

import os
import subprocess
import sys

KERNEL = "from mola_lo_py.jit import kernel\n{}\n@kernel\ndef value():\n    return {}\n"
CALLERS = {
    "by_name": KERNEL.format("from callee import value as theirs", "theirs()"),
    "by_module": KERNEL.format("import callee", "callee.value()"),
    "by_piece": KERNEL.format("from pieces import value as theirs", "theirs()"),
    "by_constant": KERNEL.format("from constants import VALUE", "VALUE"),
}


def write(folder, sources):
    for name, source in sources.items():
        (folder / f"{name}.py").write_text(source)


def imported(value):
    callee = KERNEL.format("", value)
    return {"callee": callee, "pieces": callee.replace("kernel", "inlined"), "constants": f"VALUE = {value}"}


def run(folder):
    """What the callers return, and how often the pause for compiling was explained."""
    script = f"import sys; sys.path.append({str(folder)!r})\nfor name in {[*CALLERS]}: print(__import__(name).value())"
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")}
    done = subprocess.run([sys.executable, "-Bc", script], env=environment, capture_output=True, text=True, check=True)
    return done.stdout.split(), done.stderr.count("Compiling kernels")


def test_kernels_compile_once_and_anew_when_what_they_import_changes(tmp_path):
    write(tmp_path, {**CALLERS, **imported(1)})
    assert run(tmp_path) == (["1"] * 4, 1)
    assert run(tmp_path) == (["1"] * 4, 0)
    write(tmp_path, imported(4))
    assert run(tmp_path) == (["4"] * 4, 1)
    assert not (tmp_path / "__pycache__").exists()
