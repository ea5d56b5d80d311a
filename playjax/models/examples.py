"""The shipped examples, by the names that `load_model` and the commands take."""

from playjax.dp import Model
from playjax.models.annual_routine import AnnualRoutine
from playjax.models.forager import WeatherForager
from playjax.models.migrant import StopoverMigrant
from playjax.models.mine import MineExtraction
from playjax.models.social_game import SocialGame
from playjax.models.social_play import SocialPlay
from playjax.models.textbook import PatchReproduction, PatchSelection, WillowTit

EXAMPLES: dict[str, type[Model]] = {
    "patch_selection": PatchSelection,
    "patch_reproduction": PatchReproduction,
    "willow_tit": WillowTit,
    "social_play": SocialPlay,
    "forager": WeatherForager,
    "migrant": StopoverMigrant,
    "mine": MineExtraction,
    "annual_routine": AnnualRoutine,
    "social_game": SocialGame,
}
