"""Everything short of fitting, so that a study that passes does not fail later on its data or its keys."""

from symptomkit._util.text import count
from symptomkit.data import Panel, require_panel
from symptomkit.errors import anonymous
from symptomkit.states.arms import check_arms
from symptomkit.states.fit import code_data
from symptomkit.states.model.covariates import arm_names
from symptomkit.states.model.options import StatesOptions


def check_study(panel: Panel, options: StatesOptions) -> list[str]:
    """Raise the InputError that the analysis would, or say which patients and models will be left out."""
    require_panel(panel)
    family = "plain" if options.family == ("plain",) else "domain"  # only that one reads `attributes`
    chains = options.transitions or ("constant",)
    models = [options.model(n_states=1, family=family, transitions=chain) for chain in chains]
    complete, coded, unsuited = code_data(panel, models)
    if not coded:
        raise unsuited[chains[0]]
    for coding, _ in coded.values():
        coding.model(models[0])
    lines = [f'transitions = "{chain}" will fail: {anonymous(why)}' for chain, why in unsuited.items()]
    if options.treatment:
        check_arms(complete, options)
        if options.control is None:
            control = arm_names(complete, models[0])[0]
            lines.append(f"The control is taken to be {control}. Set `control` for another.")
    if n_left_out := len(panel.patients) - len(complete.patients):
        lines.append(f"{count(n_left_out, 'patient')} will be left out for lack of an arm or a covariate.")
    return lines
