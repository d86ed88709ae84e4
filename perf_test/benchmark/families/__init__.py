"""The cases. Each module here is a family: it has CASES, and an ORDER among the families."""

import importlib
import pkgutil

from benchmark.case import Case


def load() -> dict[str, list[Case]]:
    modules = {
        found.name: importlib.import_module(f"{__name__}.{found.name}")
        for found in pkgutil.iter_modules(__path__)
    }
    ordered = sorted(modules, key=lambda name: modules[name].ORDER)
    return {name: modules[name].CASES for name in ordered}
