"""Every command in the manual runs, in its page's order, on files with the names it uses."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest

import broker
from broker.context.record import FACTS
from broker.local.services import scratch_folder
from broker.objects.selection import Selection
from broker.service.settings import Settings
from broker.stream.cluster import Cluster
from tests.project.samples import write_real_supernovae, write_some_of_plasticc
from tests.skymaps import map_of
from tests.support import COMMAND, ROOT, environment, fluxbroker, wait_for

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
READ_STORED_OBJECTS = (
    "catalogs",
    "filters",
    "finding",
    "marks",
    "observing",
    "promise",
    "python",
    "skymaps",
    "web",
)
HOSTS = "ra,dec\n33.5742,-6.5796\n"

# What is added to the slow commands, by how they start. A later flag outranks an earlier one.
SCALED_DOWN = {
    "train": "--scale 0.002",
    "reproduce": "--scale 0.002",
    "transfer": "--scale 0.1",
    "bench faults": "--alerts 2000 --faults 1",
    "bench stream": "--help",  # this still refuses a wrong flag, and tests/bench runs it
    "bench decode": "--repeats 1",
    "bench gp": "--repeats 1",
}
# Those that run until they are stopped, and what each says once it is up.
UNTIL_STOPPED = {"serve": "Serving", "local": "Running", "consume --workers": "Reading"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    labels = write_some_of_plasticc(
        "train", 45, folder / "lightcurves.csv", folder / "metadata.csv"
    )
    labels.to_csv(folder / "labels.csv")
    (folder / "followup.csv").write_text("mjd,band,mag,mag_err\n60560.1,sdssr,23.5,0.1\n")
    (folder / "hosts.csv").write_text(HOSTS)
    (folder / "bayestar.multiorder.fits").write_bytes(map_of(degrees=30))
    (folder / "galaxies.csv").write_text("name,ra,dec,zspec\nG1,33.5742,-6.5796,0.05\n")
    (folder / "tns_public_objects.csv").write_text(
        "name_prefix,name,ra,declination,type\nSN,2030a,33.5742,-6.5796,SN Ia\n"
    )
    (folder / "fluxbroker.toml").write_text(blocks(ROOT / "docs/guide/filters.md", "toml")[0])
    return folder


def run_until_stopped(words, sign, folder, settings):
    log = folder / "log.txt"
    with log.open("w") as file:
        options = {"cwd": folder, "env": environment(settings), "stdout": file, "stderr": file}
        process = subprocess.Popen([*COMMAND, *words], **options)
    try:
        wait_for(
            lambda: log.read_text().count(sign) >= 1 + ("--workers" in words) or process.poll()
        )
    finally:
        process.terminate()
    assert process.wait(120) == 0, log.read_text()


def run_blocks(page, folder, settings):
    """Returns what the commands printed."""
    printed = ""
    for line in "".join(blocks(page, "sh")).splitlines():
        program, _, rest = line.partition(" ")
        if program == "make":  # `make test` is what runs this; test_install.py runs the demo
            subprocess.run(["make", "--dry-run", *rest.split()], cwd=ROOT, check=True)
            continue
        assert program == "fluxbroker"
        extra = [more for start, more in SCALED_DOWN.items() if rest.startswith(start)]
        words = shlex.split(" ".join([rest, *extra]))
        words += ["--port", "0"] * (rest == "serve")
        if signs := [sign for start, sign in UNTIL_STOPPED.items() if rest.startswith(start)]:
            run_until_stopped(words, signs[0], folder, settings)
        else:
            done = fluxbroker(*words, settings=settings, cwd=folder, input="a password, if asked\n")
            printed += done.stdout + done.stderr
    for script in blocks(page, "python"):
        subprocess.run(
            [sys.executable, "-c", script], cwd=folder, env=environment(settings), check=True
        )
    return printed


@pytest.fixture(scope="module")
def filled_database(examples, postgres, kafka):
    """The URL of one that has classified the examples. Each page works on a copy."""
    name = os.urandom(5).hex()
    settings = Settings(
        database_url=postgres.new_database(),
        kafka=kafka.address,
        group=name,
        topics=[f"in-{name}"],
        output_topic=f"out-{name}",
        dead_letter_topic=f"dead-{name}",
    )
    Cluster(kafka.address).create_topics(settings.topics, 3)
    for line in ("replay lightcurves.csv --metadata metadata.csv", "consume --until-idle"):
        fluxbroker(*line.split(), settings=settings, cwd=examples)
    return settings.database_url.get_secret_value()


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if p != TUTORIAL and (blocks(p, "sh") or blocks(p, "python"))],
    ids=lambda page: page.stem,
)
def test_the_commands_of_a_page_run(page, examples, postgres, new_settings, request, monkeypatch):
    commands, changes = "".join(blocks(page, "sh")), {}
    if page.stem in READ_STORED_OBJECTS:
        changes["database_url"] = postgres.copy(request.getfixturevalue("filled_database"))
    with scratch_folder() as folder:
        shutil.copytree(examples, folder, dirs_exist_ok=True)
        if " DATA" in commands:
            (folder / "DATA").symlink_to(request.getfixturevalue("small_data"))
            monkeypatch.setenv("FLUXBROKER_CACHE", str(request.getfixturevalue("small_cache")))
        if " packets" in commands:
            (folder / "packets").symlink_to(request.getfixturevalue("data") / "alerts")
            (folder / "schemas").symlink_to(folder / "packets/schemas")
        if page.stem == "studies":
            write_real_supernovae(request.getfixturevalue("data"), folder)
        if page.stem == "catalogs":  # what it adds must not reach the developer's own cache
            monkeypatch.setenv("FLUXBROKER_CACHE", str(folder / "cache"))
        run_blocks(page, folder, new_settings(**changes))


@pytest.mark.slow
def test_the_tutorial_gives_the_targets_that_it_shows(data, new_settings):
    with scratch_folder() as folder:
        # This is a copy of the file that the tutorial downloads.
        shutil.copy(data / "alerts/ztf/finkclient_31_alerts.avro", folder / "alerts.avro")
        printed = run_blocks(TUTORIAL, folder, new_settings())
        starlist = (folder / "starlist.txt").read_text().splitlines()
    ((summary, _, *rows),) = (text.splitlines() for text in blocks(TUTORIAL, "text"))
    assert "31 answered" in printed and summary in printed
    assert rows and {row.split()[0] for row in rows} <= {line.split()[0] for line in starlist}


@pytest.mark.parametrize(
    "text", [text for page in PAGES for text in blocks(page, "toml")], ids=lambda t: t[:14]
)
def test_the_settings_in_the_manual_load(text, tmp_path):
    (tmp_path / "hosts.csv").write_text(HOSTS)
    (tmp_path / "example.toml").write_text(text)
    given = Settings.load(tmp_path / "example.toml").model_dump(exclude_unset=True)
    assert given.keys() == tomllib.loads(text).keys()


def missing_from(reference, names):
    text = (ROOT / f"docs/reference/{reference}.md").read_text()
    return [name for name in names if f"`{name}`" not in text]


def test_every_setting_condition_and_output_field_is_described():
    fields = json.loads((ROOT / "schemas/classification.avsc").read_text())["fields"]
    conditions = Selection.conditions()
    assert missing_from("settings", Settings.model_fields) == []
    assert missing_from("output", [field["name"] for field in fields]) == []
    assert missing_from("conditions", [*conditions, *(c.flag for c in conditions.values())]) == []
    assert missing_from("context", FACTS) == []


@pytest.mark.slow
def test_the_site_can_search_for_every_python_name_and_loads_nothing_from_other_hosts(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    index = json.loads((tmp_path / "search/search_index.json").read_text())
    found = {entry["location"].partition("#")[2] for entry in index["docs"]}
    assert {f"broker.{name}" for name in broker.__all__} <= found
    for page in tmp_path.rglob("*.html"):
        loaded = re.findall(r'<(?:script|link|img)\b[^>]*(?:src|href)="([^"]*)"', page.read_text())
        assert loaded and [address for address in loaded if "//" in address] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere_and_no_table_is_empty(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    assert "-->\n<!-- /" not in text
