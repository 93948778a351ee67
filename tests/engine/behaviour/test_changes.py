"""What a patch touches, with no sandbox."""

import pytest

from reflexion_engine.code.project import Project
from reflexion_engine.judge.behaviour.changes import ChangedCode
from reflexion_engine.patch import Patch


@pytest.mark.parametrize("fillers", [1, 300], ids=["short", "long"])
def test_a_changed_constant_changes_what_is_computed_from_it(fillers):
    filler = "".join(f"def other_{number}():\n    return 7\n" for number in range(fillers))
    text = f"RATE = 20\n{filler}DOUBLE = 2 * RATE\ndef tax(cents):\n    return cents * DOUBLE\n"
    project = Project({"tax.py": text.encode()})
    patch = Patch.of([project.change("tax.py", text.replace("RATE = 20", "\nRATE = 21"))])
    changes = ChangedCode(project, [patch])
    line = 2 * fillers + 3
    assert changes.names == {"RATE", "DOUBLE"}
    assert changes.spans(Patch()) == {"tax.py": [(line, line + 1)]}
    assert changes.spans(patch) == {"tax.py": [(line + 1, line + 2)]}
    assert changes.constants(patch, ("tax.py", line + 1)) == [21, 2, 20]
