"""The commands of docs/experiments.md, from rehearsal to figure, with a shorter scenario."""

import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import onnx
import pytest

from adp_cli.main import main
from adp_export.writer import write_policy

PAGE = Path(__file__).parents[3] / "docs/experiments.md"
NAME = "50% <b>$x_1$</b> & co"
SCENARIO = """
conditions: realistic
duration: 17.5
events:
  - {at: 0.1, request: stand}
  - {at: 1, gantry: lower}
  - {at: 3.5, request: walk, gantry: slacken}
  - {at: 5.5, mark: gentle, push: {force: 100, duration: 0.2, direction: left}}
  - {at: 9, push: {force: 150, duration: 0.2, direction: forward}}
  - {at: 12.5, push: {force: 200, duration: 0.2, direction: right}}
  - {at: 16, mark: hard, push: {force: 1100, duration: 0.2, direction: left}}
"""


def test_two_policies_are_compared_from_rehearsal_to_figure(policy, browse, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("short.yaml").write_text(SCENARIO)
    write_policy(
        onnx.load(policy.path),
        Path("runs/default/policy.onnx"),
        variants=policy.variants,
        command_ranges=policy.command_ranges.tolist(),
        provenance={},
        stiffness=0.85 * policy.stiffness,
        damping=policy.damping,
        default_pose=policy.default_pose,
    )
    Path("logs").mkdir()
    Path("logs/mine.corrections.yaml").write_text(
        "trials: [{at: 9, exclude: true, reason: a slip}]"
    )
    commands = re.search(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)[1].replace("\\\n", "")
    statuses = []
    for line in commands.replace("rehearsal", "short.yaml").splitlines():
        statuses.append(main([word.replace("mine=", f"{NAME}=") for word in shlex.split(line)[1:]]))
    assert statuses == [1, 1, 0]

    summary = json.loads(Path("logs/both.pushes.json").read_text())
    assert [push["policy"] for push in summary["pushes"]] == ["shipped"] * 4 + [NAME] * 4
    assert [push["impulse_Ns"] for push in summary["pushes"][:3]] == pytest.approx(
        [20, 30, 40], rel=0.1
    )
    assert (summary["success"], summary["success_by_impulse"]) == (None, [])
    assert [group["success"]["rate"] for group in summary["groups"]] == [0.75, 0.667]
    for group in summary["groups"]:
        assert 40 < group["j80_Ns"]["value"] < 200
        assert group["simulated"]["success"] == group["success"]
    assert summary["comparisons"][0]["j80"]["differ"] is False

    assert len(list(Path("figures").iterdir())) == 7
    assert Path("figures/success.pdf").read_bytes().startswith(b"%PDF")
    ElementTree.parse("figures/mean-recovery.svg")
    table = Path("figures/table.tex").read_text()
    assert (
        r"50\% \textless{}b\textgreater{}\$x\_1\$\textless{}/b\textgreater{} \& co & 3 &" in table
    )

    page = browse(Path("logs/both.html"))
    assert "excluded: a slip" in page.inner_text("#pushes tr.excluded")
    assert "No difference in J80" in page.inner_text("#comparisons")
    for chart in ("success", "recovery-time", "mean-recovery"):
        legend = page.locator(f"#{chart} .legendtext").all_text_contents()
        assert legend[:2] == ["shipped (n = 4)", f"{NAME} (n = 3)"] and "simulated" in legend
    trials = page.evaluate(
        "document.getElementById('success').data.filter((t) => t.customdata?.length)"
    )
    drawn = {n: x for trace in trials for n, x in zip(trace["customdata"], trace["x"], strict=True)}
    counted = {p["push"]: p["impulse_Ns"] for p in summary["pushes"] if not p["excluded"]}
    assert drawn == pytest.approx(counted, abs=0.06)
    buttons = page.locator(".modebar-btn").evaluate_all("(all) => all.map((b) => b.dataset.title)")
    assert set(buttons) == {"Download plot as a PNG", "Zoom", "Pan", "Reset axes"}
