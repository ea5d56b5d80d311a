"""What is stored of a result: a run's summaries, and all that is needed to solve it again."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from playjax._version import __version__
from playjax.dp import Model
from playjax.dp.choice import ChoiceRule
from playjax.dp.data_fields import NOT_SAVED, describe_data, restore_data
from playjax.dp.model import check_names
from playjax.dp.scenario import Scenario
from playjax.dp.settings import settings
from playjax.errors import InputError
from playjax.io import formats
from playjax.io.result_file import Groups
from playjax.models.load import FAMILIES, load_model

GivenModel = Model | type[Model] | str | None


class Record(NamedTuple):
    """A run's summaries. They are small, unlike its values and policy, which are solved again."""

    value: float
    log_value: float | None
    bounds: dict[str, tuple[float, float]]
    notices: tuple[str, ...]
    budget: xr.Dataset
    conditional_budget: xr.Dataset
    losses: xr.Dataset
    ties: xr.DataArray
    distributions: dict[str, xr.DataArray]
    endings: xr.Dataset
    means: xr.Dataset
    totals: dict[str, float]
    version: str = __version__
    dtype: str = "float64"
    value_bounds: tuple[float, float] | None = None


def provenance(
    model: Model,
    choice: ChoiceRule,
    stored_format: formats.Format,
    *,
    version: str = __version__,
    dtype: object = "float64",
    scenario: Scenario | None = None,
) -> dict[str, Any]:
    """All that is needed to solve a model again, as plain JSON values."""
    return {
        **_describe_model(model),
        **(_describe_scenario(scenario, model) if scenario else {}),
        "choice": choice.as_dict(),
        "dtype": str(dtype),
        **stored_format.footer(version),
    }


def _describe_model(model: Model) -> dict[str, Any]:
    return {
        "model": {"class": type(model).__name__, "preset": model.preset},
        "parameters": settings(model),
        **({"fields": fields} if (fields := describe_data(model)) else {}),
    }


def _describe_scenario(scenario: Scenario, model: Model) -> dict[str, Any]:
    described: dict[str, Any] = {}
    if isinstance(scenario.evolved_in, Model):
        described["evolved_in"] = _describe_model(scenario.evolved_in)
    elif scenario.evolved_in is not None:
        described["evolved_in"] = {"changes": scenario.evolved_settings(model)}
    if scenario.policy:
        described["policy"] = scenario.policy_name
    if scenario.prevent:
        described["prevent"] = {k: list(map(list, v)) for k, v in scenario.prevent.items()}
    return described


def warn_of_unsaved_fields(model: Model) -> None:
    """The warning names the line that called this function's caller."""
    for name, entry in describe_data(model).items():
        if NOT_SAVED in entry and vars(model)[name] is not getattr(type(model), name, 0):
            warnings.warn(
                f"The field {name} is {entry[NOT_SAVED]}, which cannot be saved. Give load a "
                "model that has it.",
                stacklevel=3,
            )


def rebuild_model(header: formats.Header, given: GivenModel, file: Path, call: str) -> Model:
    """A header's model. A user's own needs `given`, since a saved result never runs code.

    Args:
        call: How to give it, with `{}` for its class.
    """
    name = header["model"]["class"]
    parameters = header["parameters"] | restore_data(header.get("fields", {}))
    if isinstance(given, str):
        given = load_model(given)
    if isinstance(given, Model):
        return given.replace(**parameters)
    if not (family := given or FAMILIES.get(name)):
        raise InputError(f"{file} is from a model of your own. Pass it: {call.format(name)}.")
    check_names(family, parameters)
    return family(preset=header["model"]["preset"], **parameters)


def rebuild_scenario(
    header: formats.Header, model: Model, evolved_in: GivenModel, policy: Any, file: Path
) -> Scenario:
    def missing_rule(*_: Any) -> Any:
        raise InputError(
            f"{file} holds only the summaries of a life by a rule of thumb. For more, pass the "
            f"rule: load(path, policy={header['policy']})."
        )

    missing_rule.__name__ = header.get("policy", "")
    if (evolved := header.get("evolved_in")) and "changes" in evolved:
        evolved = evolved["changes"]
    elif evolved:
        is_alike = evolved["model"]["class"] == header["model"]["class"]
        given = evolved_in or (type(model) if is_alike and "fields" not in evolved else None)
        given = given or (model if is_alike else None)
        evolved = rebuild_model(evolved, given, file, "load(path, evolved_in={})")
    rule = (policy or missing_rule) if "policy" in header else None
    return Scenario.read(evolved, rule, header.get("prevent"))


def pack_record(record: Record) -> tuple[formats.Header, Groups]:
    """Its part of a file's header, and its tables."""
    header = {
        "value": record.value,
        "log_value": record.log_value,
        "bounds": record.bounds,
        "value_bounds": record.value_bounds,
        "notices": record.notices,
        "axes": list(record.distributions),
        "totals": record.totals,
    }
    groups = {
        "budget": record.budget,
        "conditional_budget": record.conditional_budget,
        "losses": record.losses,
        "endings": record.endings,
        "means": record.means,
        "ties": record.ties.to_dataset(),
    }
    for name, distribution in record.distributions.items():
        groups[f"distributions/{name}"] = distribution.to_dataset()
    return header, groups


def unpack_record(header: formats.Header, groups: Groups) -> Record:
    value_bounds = header.get("value_bounds")
    return Record(
        header["value"],
        header["log_value"],
        {name: (least, most) for name, (least, most) in header["bounds"].items()},
        tuple(header["notices"]),
        groups["budget"],
        groups["conditional_budget"],
        groups["losses"],
        groups["ties"]["share"],
        {name: groups[f"distributions/{name}"]["share"] for name in header["axes"]},
        groups["endings"],
        groups["means"],
        header["totals"],
        header["playjax_version"],
        header["dtype"],
        value_bounds and tuple(value_bounds),
    )
