"""Bringing a store in line with a plan: its axes, then one period at a time."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from shapely.geometry.base import BaseGeometry

from aodgrid.core.errors import AodgridError
from aodgrid.core.step import Step
from aodgrid.cubes.mosaics.plan import Plan
from aodgrid.cubes.store.chunks import Chunking, Job, Staged
from aodgrid.cubes.store.disk import Disk
from aodgrid.cubes.store.ledger import Entry, StoreHeader, encode, entry_name, file_name, listed, version_of
from aodgrid.cubes.store.metadata import describe


@dataclass(eq=False)
class Writer:
    """A locked store and the plan for it. ``entries`` mirrors the ledger on the disk."""

    disk: Disk
    plan: Plan
    chunking: Chunking
    header: StoreHeader
    entries: dict[str, Entry]
    outline: BaseGeometry | None

    def __post_init__(self) -> None:
        self.names = [entry_name(start) for start in self.plan.periods.starts]

    def prepare(self, old: StoreHeader | None) -> list[Job]:
        """Give the store the plan's axes, and return the periods that it does not hold as planned."""
        new = self.header
        if old is None or (old.window, old.first) != (new.window, new.first) or old.steps > new.steps:
            self._rebuild(old)
        jobs = [Job(index, self.plan.span(index), self.plan.granules_in(index)) for index in range(new.steps)]
        jobs = [job for job in jobs if not self._holds(job)]
        for job in jobs:
            # Readers go by the entries, so a stored period that awaits a late granule must say so.
            if (entry := self.entries.get(name := self.names[job.index])) and entry.finished:
                waiting = [granule.path for granule in job.granules]
                self._note(name, replace(entry, finished=False, waiting=waiting))
        self.publish([job.index for job in jobs])
        return jobs

    def publish(self, unfinished: list[int]) -> None:
        """Write the coordinates and the metadata, which say what the store lacks."""
        starts = self.plan.periods.starts
        lacking = {
            "unfinished_periods": [str(starts[index]).removesuffix(" 00:00:00") for index in unfinished],
            "skipped_granules": sorted({file_name(path) for path in self.skipped()}),
        }
        notes = {key: listed(names) for key, names in lacking.items() if names}
        for name, content in describe(self.plan, self.chunking, self.header, self.outline, notes).items():
            self.disk.put(name, content)

    def skipped(self) -> dict[str, str]:
        """The damaged granules that periods were accepted without, and their reasons."""
        return {path: facts[0] for entry in self.entries.values() for path, facts in entry.skipped.items()}

    def install(self, job: Job, staged: Staged, skip_damaged: bool) -> dict[str, str]:
        """Move a period into the store, or leave it unfinished and return the granules that are to blame."""
        name, paths = self.names[job.index], [granule.path for granule in job.granules]
        old = self.entries.get(name, Entry(list(job.span), False, []))
        if staged.failure is not None:
            self._note(name, replace(old, finished=False, waiting=paths))
            return {}
        stored = set(map(file_name, old.sources))
        blamed = {}
        for path, reason in staged.damaged.items():
            if file_name(path) in stored:
                blamed[path] = f"{reason}, and its period cannot be written again without losing its values"
            elif not (skip_damaged or _still_skipped(old, path)):
                blamed[path] = reason
        self._note(name, replace(old, finished=False, waiting=paths, damaged=blamed))
        if blamed:
            return blamed
        for key in self.chunking.keys(job.index):
            if key in staged.files:
                Path(staged.files[key]).replace(self.disk.store / key)
            else:
                (self.disk.store / key).unlink(missing_ok=True)
        skipped = {path: [reason, *version_of(path)] for path, reason in staged.damaged.items()}
        self._note(
            name, Entry(list(job.span), True, [path for path in paths if path not in skipped], [], skipped)
        )
        return {}

    def _note(self, name: str, entry: Entry) -> None:
        self.disk.put(name, encode(entry))
        self.entries[name] = entry

    def _holds(self, job: Job) -> bool:
        name = self.names[job.index]
        if (entry := self.entries.get(name)) is None:
            return not job.granules
        paths = [granule.path for granule in job.granules if not _still_skipped(entry, granule.path)]
        same = set(map(file_name, paths)) == set(map(file_name, entry.sources))
        if not (entry.finished and same and entry.span == list(job.span)):
            return False
        if paths != entry.sources:  # The files have moved, and a late granule will need them.
            self._note(name, replace(entry, sources=paths))
        return True

    def _rebuild(self, old: StoreHeader | None) -> None:
        """Make the store anew on other axes. Periods keep their chunks if the grid and their start stay."""
        store = self.disk.store
        files = describe(self.plan, self.chunking, self.header, self.outline, {"unfinished_periods": "all"})
        folders = {name.rpartition("/")[0] for name in files} - {""}
        shift = 0
        entries: dict[str, Entry] = {}
        if old is not None:
            if others := [path.name for path in store.glob("[!.]*") if path.name not in {*folders, *files}]:
                raise AodgridError(
                    f"The axes of {store} must change, but it also holds {others[0]}. Move that out."
                )
            shift, entries = self._carried(old)
        with self.disk.rebuilding() as disk:
            for folder in folders:
                (disk.store / folder).mkdir()
            for name, content in files.items():
                disk.put(name, content)
            for index, name in enumerate(self.names):
                if name in entries:
                    disk.put(name, encode(entries[name]))
                    if entries[name] is self.entries.get(name):
                        self._link(disk, index - shift, index)
        self.entries = entries

    def _carried(self, old: StoreHeader) -> tuple[int, dict[str, Entry]]:
        """How many steps the stored periods move along the time axis, and their entries afterwards."""
        freq = self.plan.recipe.freq
        before, after = (pd.Timestamp(first, unit="s") for first in (old.first, self.header.first))
        between = Step.named(freq).span(min(before, after), max(before, after))
        if old.window == self.header.window and between[-1] == max(before, after):
            kept = {name: self.entries[name] for name in self.names if name in self.entries}
            return (len(between) - 1) * (1 if after < before else -1), kept
        return 0, self._entries_to_redo()

    def _entries_to_redo(self) -> dict[str, Entry]:
        """The ledger of a store whose maps must all be made again, from the granules that it has."""
        stored = {file_name(path) for entry in self.entries.values() for path in entry.sources}
        skipped = {path: facts for entry in self.entries.values() for path, facts in entry.skipped.items()}
        entries = {}
        for index, name in enumerate(self.names):
            paths = [granule.path for granule in self.plan.granules_in(index)]
            sources = [path for path in paths if file_name(path) in stored]
            if gone := next((path for path in sources if not version_of(path)), None):
                raise AodgridError(
                    f"The new granules change the grid or the periods of {self.disk.store}, so all of it "
                    f"must be written again, but {gone} is gone. Restore it, or ingest to a new store."
                )
            if paths:
                accepted = {path: skipped[path] for path in paths if path in skipped}
                entries[name] = Entry(list(self.plan.span(index)), False, sources, paths, accepted)
        return entries

    def _link(self, disk: Disk, old_index: int, index: int) -> None:
        for old_key, key in zip(self.chunking.keys(old_index), self.chunking.keys(index), strict=True):
            if (self.disk.store / old_key).exists():
                disk.adopt(self.disk.store / old_key, key)


def _still_skipped(entry: Entry, path: str) -> bool:
    return path in entry.skipped and entry.skipped[path][1:] == version_of(path)
