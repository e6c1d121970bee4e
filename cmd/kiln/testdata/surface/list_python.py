"""Prints what the Python client offers: its names, their members and their parameters, one on each line."""

import inspect

import kiln


def list_parameters(name, function):
    for place, parameter in enumerate(list(inspect.signature(function).parameters.values())[1:], 1):
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            print(f"{name} takes argument {place}")
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            print(f"{name} takes {parameter.name}")


for name in kiln.__all__:
    print(name)
    kind = getattr(kiln, name)
    if not inspect.isclass(kind):
        continue
    for owner in kind.__mro__:
        if not owner.__module__.startswith("kiln"):
            continue
        if owner is not kind and owner.__name__ in kiln.__all__:
            print(f"{name} is a {owner.__name__}")
        for member in {*vars(owner), *inspect.get_annotations(owner)}:
            if not member.startswith("_") or member in ("__enter__", "__aenter__", "__await__"):
                print(f"{name}.{member}")
                if inspect.isfunction(function := getattr(kind, member, None)):
                    list_parameters(f"{name}.{member}", function)
    if name.endswith(("Client", "Error")) and inspect.isfunction(kind.__init__):
        list_parameters(name, kind.__init__)
