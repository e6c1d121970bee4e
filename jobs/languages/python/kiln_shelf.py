"""The shelf holds modules that were imported ahead of time, and hides each until the program imports it."""

from __future__ import annotations

import os
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

# These draw their seed when they are imported, and every clone would share it.
SEEDED = ("random", "numpy.random")


class Shelf:
    """An import hook that hands over a shelved module if a real import would give the same."""

    def __init__(self) -> None:
        self.standard_path = set(sys.path)
        # For each shelved module, all that importing it puts in sys.modules.
        self.groups: dict[str, dict[str, ModuleType]] = {}
        sys.meta_path.insert(0, self)

    def stock(self, names: list[str]) -> None:
        """Shelves names. Those that others import should come first."""
        known = set(sys.modules)
        for name in names:
            groups = dict(self.groups)
            try:
                __import__(name)
            except ImportError:
                pass
            group = {loaded: sys.modules.pop(loaded) for loaded in list(sys.modules) if loaded not in known}
            self.groups = {**dict.fromkeys(group, group), **groups}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        group = self.groups.get(name)
        if group is None or name in sys.modules or self.is_shadowed(group):
            return None
        loader = Handover(self, group[name], group)
        spec = ModuleSpec(name, loader)  # type: ignore[arg-type]
        if loader.spec is not None:
            vars(spec).update(vars(loader.spec), name=name, loader=loader)
        return spec

    def is_shadowed(self, group: dict[str, ModuleType]) -> bool:
        """Says whether the program has a module of its own by any of these names."""
        if any(sys.modules.get(name, module) is not module for name, module in group.items()):
            return True
        suspects: set[str] = set()
        for entry in sys.path:
            if entry in self.standard_path:
                continue
            try:
                suspects.update(file.partition(".")[0] for file in os.listdir(entry or "."))
            except NotADirectoryError:
                suspects.update(name for name in group if "." not in name)
            except (OSError, TypeError, ValueError):
                pass
        for name in suspects.intersection(group).difference(sys.modules):
            shelved, found = group[name].__spec__, PathFinder.find_spec(name)
            if shelved and shelved.has_location and found and found.origin != shelved.origin:
                return True
        return False


class Handover:
    """The loader of a shelved module. It passes everything but loading on to the module's real loader."""

    def __init__(self, shelf: Shelf, module: ModuleType, group: dict[str, ModuleType]) -> None:
        self.shelf = shelf
        self.module = module
        self.group = group
        self.spec = getattr(module, "__spec__", None)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.module.__loader__, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self.module

    def exec_module(self, module: ModuleType) -> None:
        module.__spec__ = self.spec
        sys.modules.update(self.group)
        # Each module is handed over once, so an import after `del sys.modules[name]` is a real one.
        handed = [name for name in self.group if self.shelf.groups.pop(name, None)]
        for name in SEEDED:
            if name in handed:
                self.group[name].seed()
