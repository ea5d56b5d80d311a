"""Draw the figures of the gallery and the tutorials into docs/figures."""

import contextlib
import re
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

import playjax as pj

DOCS = Path(__file__).resolve().parent
RUNS = ("patch_selection", "patch_reproduction", "social_play", "forager", "migrant", "mine")
WIDTH = 1000  # pixels


def draw_gallery() -> None:
    for name in RUNS:
        pj.run(pj.load_model(name)).plot(f"{name}.png")
    pj.run(pj.load_model("willow_tit", days=5)).plot("willow_tit.png")
    pj.stationary(pj.load_model("annual_routine")).plot("annual_routine.png")
    pj.equilibrium(pj.load_model("social_game")).plot("social_game.png")
    pj.run(pj.paper_model("1")).plot("model-1.png")


def draw_play_models() -> None:
    titles = {
        "1": "Model 1: skill makes foraging safer",
        "2": "Model 2: skill finds more food",
        "3a": "Model 3a: skill wins mates; only play teaches",
        "3b": "Model 3b: skill wins mates; foraging teaches too",
    }
    figure, panels = plt.subplots(2, 2, figsize=(10, 5.5), layout="constrained")
    for (name, title), ax in zip(titles.items(), panels.flat, strict=True):
        pj.run(pj.paper_model(name)).plot_budget(ax=ax)
        ax.set(title=title, ylabel="Share of the cohort")
        ax.get_legend().set_visible(name == "2")
    figure.supxlabel("In Models 3a and 3b, other timings of play are just as good.", size=9)
    figure.savefig("play-models.png", dpi=200)


def run_page(name: str) -> None:
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / f"{name}.md").read_text("utf-8"), re.S)
    exec("\n".join(blocks), {"__name__": __name__})


def keep_figures(prefix: str) -> None:
    for file in Path().glob("*.png"):
        image = Image.open(file).convert("RGB")
        image.thumbnail((WIDTH, 10 * WIDTH), Image.Resampling.LANCZOS)
        image.save(DOCS / "figures" / f"{prefix}{file.name}", optimize=True)
        file.unlink()
    plt.close("all")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for page in ("tutorial", "study"):
            run_page(page)
            keep_figures(f"{page}-")
        draw_gallery()
        draw_play_models()
        keep_figures("")
