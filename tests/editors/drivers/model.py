"""A scripted model that outlives one scenario, as the editor that talks to it does."""

import threading

from tests.editors.drivers.machine import PATIENCE
from tests.support.scripted_server import ScriptedServer

NOTE = "Multiplying was a guess; the test expects the sum of both numbers."


def edit(path, old, new):
    return f"{path}\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


_BULK = "    if item.quantity > BULK_QUANTITY:"
INVOICE_FIX = edit("invoice/totals.py", _BULK, _BULK.replace(">", ">="))
DOUBTED_INVOICE_FIX = edit(
    "invoice/totals.py",
    _BULK,
    "    try:\n        bulk = item.quantity >= BULK_QUANTITY\n"
    "    except Exception:\n        bulk = False\n    if bulk:",
)

NEEDS_DOTENV = {
    "pytest.ini": b"",
    ".env": b"3",
    "calc.py": b"def add(a, b):\n    return a - b\n",
    "test_calc.py": b"from calc import add\n\n\ndef test_add():\n"
    b"    assert add(2, int(open('.env').read())) == 5\n",
}
CALC_FIX = edit("calc.py", "    return a - b", "    return a + b")


class Model(ScriptedServer):
    def __init__(self):
        super().__init__([self._reply])
        self.play()

    @property
    def settings(self):
        roles = {"reflectorModel": "openai/reflector", "evaluatorModel": "openai/reviewer"}
        return {"model": self.model, "apiBase": self.url, "search": False, "cache": False} | roles

    def play(self, *patches, note=NOTE, held=False):
        """The actor's replies; the last repeats. If held, they wait for `release`."""
        self._patches, self._note = list(patches), note
        self._released = threading.Event()
        self.asked.clear()
        self.prompts.clear()
        if not held:
            self.release()

    def release(self):
        self._released.set()

    def wait_until_asked(self):
        assert self.asked.wait(PATIENCE)

    def _reply(self, prompt):
        if "Say OK." in prompt:
            return "OK"
        role = self.requests[-1].body["model"]
        if role != "scripted":
            return self._note if role == "reflector" else "VERDICT: CAUSE"
        reply = self._patches.pop(0) if len(self._patches) > 1 else self._patches[0]
        self._released.wait(PATIENCE)
        return reply
