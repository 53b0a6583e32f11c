import ctypes

import pytest
from small_studies import files, ward

import decursus as dc
from decursus.cli import main
from decursus.learners.ensemble import RiskModel
from decursus.store import format_1
from decursus.store.folder import whole_file, whole_folder


def load_missing_library(*_, **__):
    ctypes.CDLL("libnot-installed.so.1")


def test_a_missing_library_during_a_fit_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(RiskModel, "fit", load_missing_library)
    with pytest.raises(SystemExit, match="1"):
        main(["fit", str(files(tmp_path, *ward())), "--out", str(tmp_path / "run")])
    told = capsys.readouterr().err
    assert "libnot-installed.so.1" in told and "Cannot write" not in told
    assert not list(tmp_path.glob("run*"))


@pytest.mark.parametrize("fault", [OSError, ImportError, RuntimeError])
@pytest.mark.parametrize("place", [(RiskModel, "restore"), (format_1, "upgraded_model")])
def test_a_missing_library_is_no_damage_to_a_run(request, tmp_path, monkeypatch, place, fault):
    def fail(*_):
        raise fault("libgomp.so.1: cannot open shared object file")

    frozen = request.path.parent / "fixtures" / "format-1"
    monkeypatch.setattr(*place, fail)
    with pytest.raises(fault, match="libgomp"):
        run = dc.load(frozen / "censored" / "run")
        run.predict(frozen / "measurements.csv", frozen / "subjects.csv", out=tmp_path / "risks.csv")


@pytest.mark.parametrize("whole", [whole_file, whole_folder])
def test_a_fault_with_another_file_is_not_laid_on_the_output(tmp_path, whole):
    with pytest.raises(FileNotFoundError, match="elsewhere"), whole(tmp_path / "out"):
        (tmp_path / "elsewhere").read_bytes()
