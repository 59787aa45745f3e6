"""Every command in the manual runs, in its page's order, on files with the names it uses."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pandas as pd
import pytest

from broker.local.services import scratch_folder
from broker.service.settings import Settings
from broker.training.data.download import plasticc_sample
from broker.training.data.truth import read_truth
from tests.support import COMMAND, ROOT, environment, fluxbroker, wait_for

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

# What is added to the slow commands, by how they start. A later flag outranks an earlier one.
SCALED_DOWN = {
    "train": "--scale 0.002 --plasticc lightcurves.csv metadata.csv",
    "reproduce": "--scale 0.01",
    "transfer": "--scale 0.1",
    "bench faults": "--alerts 2000 --faults 1",
    "bench stream": "--alerts 2000 --repeats 1",
    "bench gp": "--repeats 1",
}
# Those that run until they are stopped, and what each says once it is up.
UNTIL_STOPPED = {"serve": "Serving", "local": "Running", "consume --workers": "Reading"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    lightcurves, metadata = plasticc_sample()
    labels = read_truth(metadata)["label"]
    chosen = labels.groupby(labels).head(45)
    points = pd.read_csv(lightcurves)
    points[points.object_id.astype(str).isin(chosen.index)].to_csv(
        folder / "lightcurves.csv", index=False
    )
    shutil.copy(metadata, folder / "metadata.csv")
    chosen.to_csv(folder / "labels.csv")
    (folder / "followup.csv").write_text("mjd,band,mag,mag_err\n60560.1,sdssr,23.5,0.1\n")
    (folder / "hosts.csv").write_text("ra,dec\n33.5742,-6.5796\n")
    (folder / "fluxbroker.toml").write_text(blocks(ROOT / "docs/astronomers.md", "toml")[0])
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


@pytest.mark.timeout(2400)
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda page: page.stem)
def test_the_commands_of_a_page_run(page, examples, new_settings, request):
    lines, settings = "".join(blocks(page, "sh")).splitlines(), new_settings()
    with scratch_folder() as folder:
        shutil.copytree(examples, folder, dirs_exist_ok=True)
        folder.chmod(0o711)
        if any(" DATA" in line or " packets" in line for line in lines):
            data = request.getfixturevalue("data")
            places = {"DATA": data, "packets": data / "alerts", "schemas": data / "alerts/schemas"}
            for name, target in places.items():
                (folder / name).symlink_to(target)
        if page.stem == "astronomers":
            sent = "replay lightcurves.csv --metadata metadata.csv"
            lines = [f"fluxbroker {sent}", "fluxbroker consume --until-idle", *lines]

        for line in lines:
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
                fluxbroker(*words, settings=settings, cwd=folder, timeout=2000)
        for script in blocks(page, "python"):
            subprocess.run(
                [sys.executable, "-c", script], cwd=folder, env=environment(settings), check=True
            )


@pytest.mark.parametrize(
    "text", [text for page in PAGES for text in blocks(page, "toml")], ids=lambda t: t[:14]
)
def test_the_settings_in_the_manual_load(text, examples):
    (examples / "example.toml").write_text(text)
    assert Settings.load(examples / "example.toml").model_fields_set == set(tomllib.loads(text))


def test_every_setting_and_output_field_is_described():
    operators, output = ((ROOT / f"docs/{name}.md").read_text() for name in ("operators", "output"))
    assert [name for name in Settings.model_fields if f"`{name}`" not in operators] == []
    for field in json.loads((ROOT / "schemas/classification.avsc").read_text())["fields"]:
        assert re.search(
            rf"^\| `{field['name']}` \|.*\| {re.escape(field['doc'])} \|$", output, re.MULTILINE
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere_and_no_table_is_empty(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    assert "-->\n<!-- /" not in text
