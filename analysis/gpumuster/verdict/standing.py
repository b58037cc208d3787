"""A symptom stands until a later run has put the same parts to the same check and tests."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from itertools import product

from gpumuster.checks.outcomes import Part, Symptom
from gpumuster.file.results import Run
from gpumuster.verdict.round import Round

# A rested GPU passes a short load that it would fail when hot.
LEAST_SHARE_OF_A_LOAD = 0.5
# Stands for the whole check, in a symptom that names no test.
ANY_TEST = ""


def key_of(symptom: Symptom) -> Hashable:
    """The same for one that is found again, and so takes the place of the earlier one."""
    return replace(symptom, sentence="", excess=0, case="", phase="", ranks=frozenset())


@dataclass(eq=False)
class Standing:
    symptom: Symptom
    key: Hashable
    origin: Round
    # The parts and tests that no later run has passed.
    pending: set[tuple[Part, str]]

    @staticmethod
    def of(symptom: Symptom, origin: Round) -> Standing:
        parts = symptom.via or [*map(Part.of_node, symptom.part.members)] or [symptom.part]
        tests = symptom.tests or {ANY_TEST}
        return Standing(symptom, key_of(symptom), origin, set(product(parts, tests)))

    @property
    def parts(self) -> set[Part]:
        return {part for part, _ in self.pending}

    @property
    def is_relative(self) -> bool:
        """Whether it was found against other parts, which a retest then needs again."""
        passed = self.origin.judged.checked.passed[self.symptom.check]
        return self.symptom.excess > 0 and any(each.among_peers for each in passed)


class Ledger:
    """All that stands. A round costs a time that grows with what stands on its own nodes."""

    def __init__(self) -> None:
        self._all: dict[Hashable, Standing] = {}
        self._near: dict[str, dict[Hashable, None]] = defaultdict(dict)

    @property
    def standing(self) -> list[Standing]:
        return list(self._all.values())

    def on(self, run: Run) -> list[Standing]:
        """What is about the nodes or the cards of that run, or about no node."""
        return [self._all[key] for key in self._keys_on(run)]

    def _keys_on(self, run: Run) -> list[Hashable]:
        names = sorted({"", *run.ranks["node"], *run.ranks["gpu_uuid"]})
        keys = dict.fromkeys(key for name in names for key in self._near.get(name, ()))
        return [key for key in keys if key in self._all]

    def enter(self, later: Round) -> None:
        keys = self._keys_on(later.run)
        retest = _Retest(later, [self._all[key] for key in keys])
        for key in keys:
            standing = self._all[key]
            retest.settle(standing)
            if not standing.pending:
                del self._all[key]
        for symptom in later.judged.checked.symptoms:
            if symptom.flags:
                standing = Standing.of(symptom, later)
                self._all[key := standing.key] = standing
                for part in standing.parts:
                    for name in (part.node, part.name):
                        self._near[name][key] = None


class _Retest:
    def __init__(self, later: Round, standing: Iterable[Standing]) -> None:
        self._later = later
        self._suspects: dict[str, set[Hashable]] = defaultdict(set)
        for each in standing:
            self._suspects[each.symptom.check] |= {later.present(part).slot for part in each.parts}
        remarks = later.judged.remarks
        self._wiring = {(each.part, each.sentence) for each in remarks if each.code == "wiring"}
        self._passed: dict[tuple[str, str], set[Hashable]] = {}

    def settle(self, standing: Standing) -> None:
        done = {pair for pair in standing.pending if self._passes(standing, *pair)}
        # Two nodes that failed together must pass together.
        if standing.symptom.part.kind != "path" or done == standing.pending:
            standing.pending -= done
        # A card takes its finding along to another slot.
        gpu = self._later.present(standing.symptom.part)
        if gpu.name == standing.symptom.part.name and gpu != standing.symptom.part:
            standing.symptom = replace(standing.symptom, part=gpu)

    def _passes(self, standing: Standing, part: Part, test: str) -> bool:
        symptom, earlier, later = standing.symptom, standing.origin, self._later
        now = later.present(part)
        if not "" < earlier.start_of(part) < later.start_of(now):
            return False
        # A GPU that only the log knows goes by its address.
        is_swapped = part.name not in (now.name, part.pci_address)
        if is_swapped and symptom.part == part:
            return now.slot in self._passing("node.results", ANY_TEST)
        # The same narrow link looks like wiring where nothing better is beside it.
        if (now, symptom.sentence) in self._wiring:
            return False
        return now.slot in self._passing(symptom.check, test) and all(
            later.load_on(now, name) >= LEAST_SHARE_OF_A_LOAD * earlier.load_on(part, name)
            for name in filter(None, (test, *symptom.loads))
        )

    def _passing(self, check: str, test: str) -> set[Hashable]:
        """The slots that the check has held against a sound reference in that test."""
        if (check, test) not in self._passed:
            found = self._passed[check, test] = set()
            for passed in self._later.judged.checked.passed[check]:
                parts = passed.parts_in(test) if test and passed.parts_in else passed.parts
                for part in self._with_sound_peers(check, parts) if passed.among_peers else parts:
                    found |= {part.slot, Part.of_node(part.node).slot}
        return self._passed[check, test]

    def _with_sound_peers(self, check: str, parts: Collection[Part]) -> list[Part]:
        """Parts that were all sick prove nothing by being alike."""
        suspects = self._suspects[check]
        models = {
            part.model
            for part in parts
            if suspects.isdisjoint((part.slot, Part.of_node(part.node).slot))
        }
        return [part for part in parts if part.model in models]
