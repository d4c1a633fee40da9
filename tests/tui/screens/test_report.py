from tests.trajectories.report.runs import audit, study
from tests.tui.screens.driver import NARROW, driving
from tui.screens.replay.screen import ReplayScreen
from tui.screens.report.screen import ReportScreen


async def test_a_cell_opens_its_runs_and_they_their_replay(tmp_path):
    study(tmp_path)
    async with driving(lambda: ReportScreen((str(tmp_path),)), NARROW) as screen:
        await screen.wait_for("12 runs · 2 models", "▸a")
        await screen.press("tab", "down", *["right"] * 5)
        assert "▸      50%" in screen.text
        await screen.press("enter")
        await screen.wait_for("b · on failed · 3 runs")
        await screen.press("enter")
        assert isinstance(screen.app.screen, ReplayScreen)
        assert screen.app.screen.run.summary().counted_score < 1
        audit(tmp_path, model="c")
        await screen.press("q", "escape")
        await screen.wait_for("13 runs · 3 models")


async def test_a_cell_lists_only_its_own_runs_of_a_shared_file(tmp_path):
    lines = [f"{model},baseline,{run},1,57" for model, runs in (("a", 2), ("b", 3)) for run in range(runs)]
    (tmp_path / "runs.csv").write_text("\n".join(["model,variant,run,score,sps", *lines, ""]))
    async with driving(lambda: ReportScreen((str(tmp_path),))) as screen:
        await screen.wait_for("5 runs")
        await screen.click_on("3/3", times=2)
        await screen.wait_for("b · completed · 3 runs")


async def test_filter_blind_mode_and_an_empty_folder(tmp_path):
    async with driving(lambda: ReportScreen((str(tmp_path),))) as screen:
        await screen.wait_for("0 runs", "1 warning")
        await screen.press("tab", "right", "down", "enter")
        study(tmp_path)
        await screen.enter("slash", "score<1")
        await screen.wait_for("3 runs · 1 model · where score<1", "aggregation-error")
        await screen.press("B")
        assert "aggregation-error" not in screen.text and "Blind mode hides this screen" in screen.text
