"""The table of Optuna's `trials_dataframe()`, as a table of earlier evaluations."""

from ctrlopt.files import Table

_PARAMETER_PREFIX = "params_"
_RESULT_PREFIXES = ("value", "user_attrs_")


def rename_optuna_columns(table: Table) -> list[str]:
    """If the table is Optuna's, give its parameters their own names, and its bookkeeping none.

    Returns:
        The names of its columns of results, which are no parameters; [] for any other table.
    """
    names = table.names
    parameters = {
        column: name.removeprefix(_PARAMETER_PREFIX)
        for column, name in enumerate(names)
        if name.startswith(_PARAMETER_PREFIX)
    }
    if not parameters or not {"number", "state"} & set(names):
        return []
    results = []
    for column, name in enumerate(names):
        if column in parameters:
            names[column] = parameters[column]
        elif name == "state" or name.startswith(_RESULT_PREFIXES):
            # As in a saved history, a parameter keeps its name, and the other column gets a "_".
            names[column] = f"{name}_" if name in parameters.values() else name
            if name != "state":
                results.append(names[column])
        else:
            names[column] = ""
    return results
