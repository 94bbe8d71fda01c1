"""An input stays alive although other code replaces it while a call is taking its arguments."""

import subprocess
import sys
import weakref

import numpy as np
import pytest

import anfora
from anfora.native.cpython import holding

RACE = """
import threading, types, numpy as np, anfora

def fresh():
    return np.full(20_000, 1.0)

class Slotted:
    __slots__ = ("x",)

class Settings:
    x = fresh()

def closure():
    x = fresh()
    return lambda: x[7]

in_global, in_dict, in_list, in_cell = fresh(), {"x": fresh()}, [fresh()], closure()
in_object, in_slot = types.SimpleNamespace(x=fresh()), Slotted()
in_slot.x = fresh()

def total(in_dict, in_list, in_object, in_slot):
    arguments = in_dict["x"][7] + in_list[0][7] + in_object.x[7] + in_slot.x[7]
    return arguments + in_global[7] + in_cell() + Settings.x[7]

def replace():
    global in_global
    while not is_done.is_set():
        in_global, in_dict["x"], in_list[0], in_object.x = fresh(), fresh(), fresh(), fresh()
        in_slot.x, Settings.x, in_cell.__closure__[0].cell_contents = fresh(), fresh(), fresh()

compiled, is_done = anfora.jit(total), threading.Event()
compiled(in_dict, in_list, in_object, in_slot)
threading.Thread(target=replace, daemon=True).start()
print({float(compiled(in_dict, in_list, in_object, in_slot)) for _ in range(300_000)})
is_done.set()
"""


def test_another_thread_replaces_each_kind_of_input(tmp_path):
    (script := tmp_path / "race.py").write_text(RACE)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout) == (0, "{7.0}\n"), done.stderr


WEIGHTS = np.ones(3)


def shifted(tree):
    tree["out"][0][:] = tree["in"] + WEIGHTS
    return tree["in"][5 - len(tree["label"])]


def test_an_entry_that_owns_its_inputs_lets_go_of_them_however_it_ends(monkeypatch):
    monkeypatch.setattr("anfora.native.cpython.entry.holder_for", lambda x, _: holding.Owner(x))
    monkeypatch.setitem(globals(), "WEIGHTS", np.full(3, 2.0))
    compiled, x, out = anfora.jit(shifted), np.arange(3.0), np.zeros(3)
    assert compiled({"in": x, "out": [out], "label": "fits"}) == 1.0
    assert out.tolist() == [2.0, 3.0, 4.0]
    assert compiled({"in": x, "out": [x], "label": "fits"}) == 3.0
    assert compiled({"in": x, "out": [out, out], "label": "fits"}) == 3.0
    with pytest.raises(IndexError):
        compiled({"in": x, "out": [out], "label": ""})
    fresh = {"in": x.copy(), "out": [out.copy()], "label": "fits"}
    compiled(fresh), compiled({**fresh, "out": [fresh["in"]]})
    compiled({**fresh, "out": fresh["out"] * 2})
    with pytest.raises(IndexError):
        compiled({**fresh, "label": ""})
    watched = [weakref.ref(array) for array in (fresh["in"], fresh["out"][0])]
    del fresh
    assert [reference() for reference in watched] == [None, None]
