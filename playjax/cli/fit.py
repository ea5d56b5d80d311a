"""`playjax data` and `playjax fit`, which read field data in the same way."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import playjax as pj
from playjax.cli import cache, options
from playjax.cli.options import option
from playjax.cli.saving import prepare_output_folder
from playjax.cli.sweep import checkpoint_beside
from playjax.errors import InputError

if TYPE_CHECKING:
    from playjax.analysis.observations.observations_result import Observations

File = Annotated[str, typer.Argument(metavar="FILE", help="Field data, as CSV, TSV or xlsx.")]
_COLUMNS = option(
    "ROLE=HEADER",
    "The column for age, date, born, total, an activity, behaviour, amount, group, animal, "
    "session, missing or unused. May be repeated.",
    flag="--column",
)
_FORM = option("KIND", "counts, durations, proportions, percentages or scans.")
_AGE_CLASSES = option(
    "CLASS=AGE", "An age, FROM:TO or NA. Give it for each class.", flag="--age-class"
)
_CODES = option(
    "ACTIVITY=CODE",
    "A behaviour that counts as an activity, as missing or as other. May be repeated.",
    flag="--code",
)
_ACTIVITY = option("A,B", "The activity, or several; play if unset.")
_ANIMALS = option("FILE", "A table of animals, with their dates of birth, groups or covariates.")
_AGE_UNIT = option("UNIT", "For ages from dates: days, weeks, months or years; days if unset.")
_DATE_ORDER = option("ORDER", "dmy, mdy or ymd, if the dates could be read in several orders.")
_DATE_SYSTEM = option("YEAR", "1904, if serial numbers of dates count from that year.")
_ANIMALS_SHEET = option("NAME", "The worksheet of animals, if several would do.")


def data(
    file: File,
    columns: list[str] | None = _COLUMNS,
    form: str | None = _FORM,
    age_classes: list[str] | None = _AGE_CLASSES,
    codes: list[str] | None = _CODES,
    activity: str | None = _ACTIVITY,
    covariates: list[str] | None = option(
        "[NAME=]COLUMN", "A column of numbers to keep. May be repeated.", flag="--covariate"
    ),
    animals: str | None = _ANIMALS,
    age_unit: str | None = _AGE_UNIT,
    date_order: str | None = _DATE_ORDER,
    date_system: str | None = _DATE_SYSTEM,
    sheet: str | None = options.SHEET,
    animals_sheet: str | None = _ANIMALS_SHEET,
    decimal: str | None = options.DECIMAL,
    as_json: bool = options.AS_JSON,
) -> None:
    """Show how a file of field data is understood, and which of its rows are dropped."""
    found = _read_observations(
        file,
        columns,
        age_classes,
        codes,
        activity,
        covariates=[text.split("=", 1)[-1].strip() for text in covariates or []],
        form=form,
        animals=animals,
        age_unit=age_unit,
        date_order=date_order,
        date_system=date_system,
        sheet=sheet,
        animals_sheet=animals_sheet,
        decimal=decimal,
    )
    options.print_result(found, as_json)


def _read_observations(
    file: str,
    columns: list[str] | None,
    age_classes: list[str] | None,
    codes: list[str] | None,
    activity: str | None,
    **others: Any,
) -> "Observations":
    from playjax.analysis.observations.reader import USUAL_ACTIVITIES, read_observations

    return read_observations(
        file,
        columns=options.parse_repeated_pairs("--column", columns, "age=MONTHS"),
        age_classes=options.parse_pairs("--age-class", age_classes, "infant=0:12"),
        codes=options.parse_repeated_pairs("--code", codes, "play=SP"),
        activities=[*(options.parse_names(activity) or []), *USUAL_ACTIVITIES],
        **others,
    )


def _fixed(meaning: str) -> Any:
    return option("NUMBER", f"Fix {meaning}; estimated if unset.")


def fit(
    model: options.ModelName,
    file: File,
    free: list[str] | None = option(
        "NAME[=LOW:HIGH],...", "The parameters to estimate, or the temperature."
    ),
    maturity: str | None = option("AGE", "The age that is step T. Ages from dates need it."),
    separate: str | None = option("A,B", "What is estimated for each group apart."),
    test_groups: bool = options.switch(
        "--test-groups", "Fit without --separate too, and test whether the groups differ."
    ),
    lived: str | None = option(
        "A,B", "What differs only in the world lived in, by group or covariate."
    ),
    covariates: list[str] | None = option(
        "NAME=COLUMN",
        "A parameter, or free_time, that depends on a column. May be repeated.",
        flag="--covariate",
    ),
    nodes: str = option("N", "Values of a covariate at which to solve.", "5"),
    random: bool = typer.Option(True, help="Give each animal an effect, if any has several rows."),
    bayes: bool = options.switch("--bayes", "Sample the posterior. With --out, it resumes."),
    priors: list[str] | None = option(
        "NAME=PRIOR",
        "LOW:HIGH, LOW:HIGH:log, normal:MEAN:SD, lognormal:MEDIAN:SD or beta:ALPHA:BETA. "
        "May be repeated.",
        flag="--prior",
    ),
    particles: str | None = option("N", "How many draws from the posterior; 400 if unset."),
    against: list[str] | None = option(
        "MODEL", "Fit this too, and compare by AIC. May be repeated."
    ),
    free_time: str | None = _fixed("the share of time that the model covers"),
    background: str | None = _fixed("the rate that the model does not explain"),
    overdispersion: str | None = _fixed("the correlation within a row"),
    animal_sd: str | None = _fixed("the spread between animals, in log odds"),
    temperature: str = options.SMOOTH_TEMPERATURE,
    settings: list[str] | None = options.SETTINGS,
    starts: str | None = option("N", "How many local searches; 4 if unset."),
    steps: str | None = option("N", "The most steps in each; 60 if unset."),
    seed: str = option("N", "Fixes where to look first.", "0"),
    intervals: bool = typer.Option(True, help="Find 95% intervals."),
    columns: list[str] | None = _COLUMNS,
    form: str | None = _FORM,
    age_classes: list[str] | None = _AGE_CLASSES,
    codes: list[str] | None = _CODES,
    activity: str | None = _ACTIVITY,
    animals: str | None = _ANIMALS,
    age_unit: str | None = _AGE_UNIT,
    date_order: str | None = _DATE_ORDER,
    date_system: str | None = _DATE_SYSTEM,
    sheet: str | None = options.SHEET,
    animals_sheet: str | None = _ANIMALS_SHEET,
    decimal: str | None = options.DECIMAL,
    out: str | None = option("DIR", "Write the fit, its tables and its plot here."),
    as_json: bool = options.AS_JSON,
) -> None:
    """Fit a model to field data, and say what the data cannot tell."""
    entries = [entry for text in free or [] for entry in options.parse_names(text) or []]
    ranges = options.parse_pairs("--free", entries, "s_p=0.1:0.9", bare=True)
    chosen, *rivals = (options.model_from(name, settings) for name in [model, *(against or [])])

    by_column = options.parse_pairs("--covariate", covariates, "y_z=rain")
    beliefs = options.parse_pairs("--prior", priors, "s_p=beta:2:2")
    if (beliefs or particles) and not bayes:
        raise InputError("--prior and --particles are for a posterior. Add --bayes.")
    search = {name: n for name, n in dict(starts=starts, steps=steps).items() if n is not None}
    if bayes and (search or not intervals):
        raise InputError(
            "--starts, --steps and --no-intervals are for a search, which --bayes does not make. "
            "Leave them out; --particles sets the effort."
        )
    if bayes and rivals:
        raise InputError(
            "--against compares by AIC. With --bayes, run each model and compare evidence."
        )
    if test_groups and (bayes or not separate):
        raise InputError("--test-groups needs --separate, and is not for --bayes.")

    from playjax.analysis.fitting.fit_data import choose_activities

    activities = choose_activities(chosen, options.parse_names(activity))
    apart, in_life = options.parse_names(separate) or [], options.parse_names(lived) or []
    by_group = apart or set(in_life) - by_column.keys()
    roles = options.parse_repeated_pairs("--column", columns, "age=AGE")
    if by_group and "group" not in map(str.lower, roles):
        columns = [*(columns or []), "group=group"]
    rows = _read_observations(
        file,
        columns,
        age_classes,
        codes,
        ",".join(activities),
        covariates=list(by_column.values()),
        find_animals=random,
        form=form,
        animals=animals,
        age_unit=age_unit,
        date_order=date_order,
        date_system=date_system,
        sheet=sheet,
        animals_sheet=animals_sheet,
        decimal=decimal,
    )
    how: dict[str, Any] = dict(maturity=maturity, separate=apart, lived=in_life, seed=seed)
    how |= dict(covariates=by_column, nodes=nodes, random=random, activity=list(activities))
    how |= dict(free_time=free_time, background=background, overdispersion=overdispersion)
    how |= dict(animal_sd=animal_sd, temperature=temperature)
    if bayes:
        how |= {"priors": beliefs} | ({"particles": particles} if particles else {})
        _sample(chosen, rows, ranges, how, out, as_json)
    else:
        how |= search
        _maximise([chosen, *rivals], rows, ranges, how, intervals, test_groups, out, as_json)


def _maximise(
    models: list["pj.Model"],
    rows: "Observations",
    ranges: dict[str, Any],
    how: dict[str, Any],
    intervals: bool,
    test_groups: bool,
    out: str | None,
    as_json: bool,
) -> None:
    import jax

    from playjax.analysis.fitting.fit_result import with_rivals
    from playjax.analysis.fitting.free_parameters import read_free_ranges
    from playjax.analysis.fitting.nested_fits import with_group_test

    folder = prepare_output_folder(out, "fit", ["estimates.csv", "fitted.csv", "curve.csv"])
    cache.use_compilation_cache()
    chosen, *rivals = models
    for rival in rivals:  # so that a mistake does not wait for the first fit
        free = dict.fromkeys([*how["covariates"], *how["lived"]]) | ranges
        with jax.enable_x64(True):
            read_free_ranges(rival, free, {}, how["covariates"])
    result = pj.fit(chosen, rows, ranges, intervals=intervals, **how)
    others = [pj.fit(rival, rows, ranges, intervals=False, **how) for rival in rivals]
    result = with_rivals(result, others)
    if test_groups:
        alike: dict[str, Any] = how | {"separate": []}
        shared = pj.fit(chosen, rows, ranges, intervals=False, **alike)
        result = with_group_test(result, shared)
    if folder:
        from playjax.plots.frame import offscreen_figure

        tables = [result.table.reset_index(), result.rows, result.curve]
        folder.write(result.summary(), tables, result._figure(offscreen_figure))
    options.print_result(result, as_json, out, folder.names if folder else ())


def _sample(
    model: "pj.Model",
    rows: "Observations",
    ranges: dict[str, Any],
    how: dict[str, Any],
    out: str | None,
    as_json: bool,
) -> None:
    names = ["estimates.csv", "draws.csv", "posterior.nc"]
    folder = prepare_output_folder(out, "fit --bayes", names)
    cache.use_compilation_cache()
    with checkpoint_beside(folder.path / names[-1] if folder else None) as checkpoint:
        result = pj.posterior(model, rows, ranges, checkpoint=checkpoint, **how)
        if folder:
            from playjax.plots.frame import offscreen_figure

            draws = result.draws["posterior"].to_dataset().to_dataframe().reset_index()
            tables = [result.table.reset_index(), draws, result.save]
            folder.write(result.summary(), tables, result._figure(offscreen_figure))
    options.print_result(result, as_json, out, folder.names if folder else ())
