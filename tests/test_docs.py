"""Follows each page as a reader would, on a small copy of the demo and with short training."""

import doctest
import os
import re
import shlex
import shutil
import tomllib
from contextlib import chdir, contextmanager
from importlib import import_module
from pathlib import Path

import polars as pl
import pytest

import decursus as dc
from decursus.cli import main
from decursus.cli.arguments import parser
from decursus.learners import recipes
from decursus.simulate import admissions, measurements
from decursus.study.load import load_study, read_keys
from decursus.tasks.risk import RiskTask

ROOT = Path(__file__).parents[1]
MANUAL = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


@contextmanager
def in_miniature():
    stays = admissions.hospital_admissions
    with pytest.MonkeyPatch.context() as patch:
        for recipe in recipes._NETWORK.values():
            for key, value in {"hidden": 8, "members": 1, "epochs": 1}.items():
                patch.setitem(recipe, key, value)
        patch.setattr(RiskTask, "models", lambda *_: ["concare", "trees", "logistic"])
        patch.setattr("decursus.workflows.demo.hospital", lambda _: measurements.hospital(200))
        patch.setattr(admissions, "hospital_admissions", lambda _=0, seed=0: stays(800, seed))
        yield


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """The demo, and the files that the pages suppose their reader to have."""
    folder = tmp_path_factory.mktemp("reader")
    with in_miniature(), chdir(folder):
        assert doctest.testmod(import_module(dc.demo.__module__)) == (0, 2)  # its example makes the demo
    for name, copies in {
        "measurements.csv": ["measurements.csv", "labs.csv", "new_labs.csv"],
        "stays.csv": ["stays.csv", "new_stays.csv"],
        "risk.toml": ["other-hospital.toml"],
    }.items():
        for copy in copies:
            shutil.copy(folder / "demo" / name, folder / copy)
    one_split = (folder / "demo/risk.toml").read_text().replace("[validation]", "[validation]\ntest = 0.3")
    (folder / "study.toml").write_text(one_split)
    shutil.copytree(folder / "demo/risk", folder / "RUN")
    pl.read_csv(folder / "stays.csv").write_excel(folder / "stays.xlsx")
    (folder / "letters").mkdir()
    for name in ("admitted", "discharged", "referred", "transferred"):
        (folder / "letters" / name).write_text(f"Dear colleague, your patient was {name} today.")
    return folder


def readers_names():
    frame = admissions.planted_stays(300, true=3, null=3, effect=0.5)
    predictors = frame.drop("days", "left")
    frame = frame.with_columns(patient=pl.int_range(300) // 2, mrn=pl.int_range(300) % 150)
    return {"frame": frame, "new": frame.head(5), "X": predictors.to_numpy(), "y": frame["days"].to_numpy()}


def run_shell(example, _):
    for line in example.replace("\\\n", " ").splitlines():
        match [word for word in shlex.split(line, comments=True) if not re.match(r"[A-Z_]+=", word)]:
            case ["decursus", *arguments]:
                run_decursus(arguments)
            case ["cd", folder]:
                os.chdir(folder)
            case ["make", target]:
                assert f"\n{target}:" in text_of("Makefile")
            case ["python", script, *_]:
                assert (ROOT / script).is_file()
            case words:  # installing, and starting a cluster
                assert not words or words[0] in ("pip", "dask"), f"Nothing here checks `{line}`"


def run_decursus(arguments):
    options = parser().parse_args(arguments)
    if options.command == "demo" or "cluster" in options:  # one has been run, and the other names a machine
        return
    if vars(options).get("study") in {study.name for study in ROOT.glob("examples/*.toml")}:
        return  # public data, at full size
    if options.command == "init":
        Path(options.out).unlink(missing_ok=True)
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    assert stopped.value.code == 0, arguments
    if options.command == "init":  # the reader accepts each proposal marked TO DO
        draft = Path(options.out)
        draft.write_text(re.sub(r"(?m)^# (\w+ = .*# TO DO)", r"\1", draft.read_text()))


def run_toml(example, _):
    """A study under a `# name.toml` line is saved. Any other is checked, as part of the demo's if need be."""
    if named := re.match(r"# (\S+\.toml)\n", example):
        Path(named[1]).write_text(example, encoding="utf-8")
        return
    keys = tomllib.loads(example)
    if "task" not in keys:
        whole = read_keys("demo/stay.toml" if keys.keys() & {"admissions", "selection"} else "demo/risk.toml")
        for name, section in keys.items():
            whole[name] = whole.get(name, {}) | section | ({"path": None} if "url" in section else {})
        keys = whole
    load_study(keys)


@pytest.mark.parametrize("page", [page for page in MANUAL if FENCED.search(text_of(page))])
def test_a_pages_examples_run(page, readers_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(readers_files, tmp_path / "reader"))
    ways, names = {"sh": run_shell, "toml": run_toml, "python": exec}, readers_names()
    with in_miniature():
        for language, example in FENCED.findall(text_of(page)):
            if language not in ("", "text"):
                ways[language](example, names)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", FENCED.sub("", text_of(page)))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*MANUAL, "CHANGELOG.md", "examples/README.md"])
def test_a_pages_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCED.sub("", text_of(page))):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_python_page_has_every_public_name():
    assert not [name for name in dc.__all__ if f"`dc.{name}" not in text_of("docs/python.md")]
