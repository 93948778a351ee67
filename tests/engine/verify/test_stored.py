"""What `verify` keeps for its next call."""

import os
from dataclasses import replace

from reflexion_engine.settings import Settings
from reflexion_engine.store.verdicts import Verdicts
from reflexion_sandbox.report import RunReport


def test_a_stored_run_goes_stale_with_packages_settings_and_variables(tmp_path, monkeypatch):
    run, settings = RunReport("finished", collected=("a.py::test",)), Settings()
    (site := tmp_path / "site").mkdir()
    verdicts = Verdicts(tmp_path, settings)
    verdicts.depend_on([str(site)])
    verdicts.keep_run("tree", run)
    assert Verdicts(tmp_path, replace(settings, strict=True)).run_of("tree") == run
    assert Verdicts(tmp_path, replace(settings, pytest_args=("-x",))).run_of("tree") is None
    monkeypatch.setenv("APP_MODE", "other")
    assert Verdicts(tmp_path, settings).run_of("tree") is None
    os.utime(site, (1, 1))
    assert verdicts.run_of("tree") is None
