"""A task's splits under one protocol, each checked and described."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from harness.data.dataset import DataSet
from harness.data.labels import usual_spellings
from harness.data.splits import draw_folds
from harness.errors import InputError, unknown_name
from harness.files import digest
from harness.plan.task_data import TaskData
from harness.results.records import TWIN_SUFFIX, PartSize, SplitSummary
from harness.study.schema import Protocol, Split
from harness.text import counted
from harness.train.spec import Examples

_MOST_SITES = 100


@dataclass(frozen=True)
class Tested:
    dataset: DataSet
    examples: Examples
    summary: SplitSummary
    external: bool = False


@dataclass(frozen=True)
class Partition:
    seed: int
    fold: int
    train: Examples
    validation: Examples
    tests: tuple[Tested, ...]  # the held-out images first, unless all are trained on, then the external sets


def settled(rule: Split, data: TaskData) -> Split:
    """`rule` with `auto` decided and with the keys that its kind ignores at their defaults."""
    parts = {data.dataset.samples[row].part for row in data.examples.rows}
    has_own = {"train", "test"} <= parts
    kind = ("given" if has_own else "holdout") if rule.kind == "auto" else rule.kind
    if kind == "given" and not has_own:
        raise InputError(
            f"{data.dataset.name} has no training and test split of its own. Use --split holdout or kfold."
        )
    if kind == "given" and None in parts:
        raise InputError(f"Only some images of {data.dataset.name} have a split. Give all one, or use --split holdout.")
    if kind == "all" and not data.externals:
        raise InputError("--split all trains on every image, so it needs an --external set to test on.")
    rule = msgspec.structs.replace(rule, kind=kind).effective()
    return msgspec.structs.replace(rule, folds=len(set(_given(data, data.examples, rule)))) if rule.column else rule


def split_key(data: TaskData, rule: Split, protocol: Protocol, twins: str | None) -> str:
    given, groups = _given(data, data.examples, rule) or None, data.examples.groups.tolist()
    return digest(data.examples.content, groups, data.classes, data.positive, rule, given, protocol, twins)


def partitions(data: TaskData, rule: Split, protocol: Protocol, seeds: int, *, twins: bool) -> Iterator[Partition]:
    examples = _with_twins(data.examples) if twins else data.examples
    units = examples.groups if protocol == "leak-free" else np.arange(len(examples))
    largest = int(np.bincount(examples.groups).max())
    given = _given(data, examples, rule)
    for seed in range(seeds):
        folds = draw_folds(rule, examples.labels, units, digest(examples.content, protocol, seed), given)
        for number, fold in enumerate(folds):
            train, validation, test = (examples.take(mask) for mask in (fold.train, fold.validation, fold.test))
            seen = examples.take(fold.train | fold.validation)
            summary = SplitSummary(
                rule=rule,
                train=part_size(data.dataset, train, data.classes),
                validation=part_size(data.dataset, validation, data.classes),
                test=part_size(data.dataset, test, data.classes),
                largest_group=largest,
                dropped=len(examples) - len(seen) - len(test),
                held_out=given[fold.test.argmax()] if rule.column else None,
                related_share=float(np.isin(test.groups, seen.groups).mean()) if len(test) else 0,
            )
            _refuse_missing_class(summary, data, protocol)
            held_out = [Tested(data.dataset, test, summary)] if len(test) else []
            tests = (*held_out, *_external_tests(data, seen, summary, protocol))
            yield Partition(seed, number, train, validation, tests)


def _given(data: TaskData, examples: Examples, rule: Split) -> list[str]:
    """Each image's part or site, where the rule takes it from the data."""
    if rule.kind == "given":
        return [str(data.dataset.samples[row].part) for row in examples.rows]
    if not (column := rule.column):
        return []
    by_id = column_of(data.dataset, column)
    values = [by_id.get(data.dataset.samples[row].id, "").strip() for row in examples.rows]
    if not by_id:
        raise unknown_name("manifest column", column, {key for s in data.dataset.samples for key in s.attributes})
    if blank := values.count(""):
        raise InputError(
            f"{counted(blank, 'image')} of {data.dataset.name} lack a {column}. Give all one to split by it."
        )
    usual = usual_spellings(values, key=str.casefold)
    if not 2 <= (count := len(set(usual.values()))) <= _MOST_SITES:
        raise InputError(f"To hold out each {column} in turn there must be 2 to {_MOST_SITES} of them, not {count}.")
    return [usual[value] for value in values]


def column_of(dataset: DataSet, name: str) -> dict[str, str]:
    """A further column of the manifest, by image id; empty if there is none."""
    cells = ((sample.id, key, value) for sample in dataset.samples for key, value in sample.attributes.items())
    return {image: value for image, key, value in cells if key.casefold() == name.casefold()}


def _with_twins(examples: Examples) -> Examples:
    doubled = examples.take(np.repeat(np.arange(len(examples)), 2))
    twin = np.arange(len(doubled)) % 2 == 1
    return replace(doubled, twin=twin, ids=np.where(twin, doubled.ids + TWIN_SUFFIX, doubled.ids))


def _external_tests(data: TaskData, seen: Examples, summary: SplitSummary, protocol: Protocol) -> Iterator[Tested]:
    for external in data.externals:
        # Judged against all of the task's images, so that every seed and fold meets the same external set.
        related = np.isin(external.groups_at_home, external.home_groups[data.examples.rows])
        kept = ~related if protocol == "leak-free" else np.ones_like(related)
        if not kept.any():
            raise InputError(
                f"Every image of {external.dataset.name} shares a patient id with {data.dataset.name} or repeats "
                "one of its images, so it is no external test. If the ids only coincide, put a letter before its ids."
            )
        test = external.examples.take(kept)
        changed = msgspec.structs.replace(
            summary,
            test=part_size(external.dataset, test, data.classes),
            excluded=int((~kept).sum()),
            related_share=float(np.isin(external.groups_at_home[kept], external.home_groups[seen.rows]).mean()),
        )
        yield Tested(external.dataset, test, changed, external=True)


def part_size(dataset: DataSet, part: Examples, classes: tuple[str, ...]) -> PartSize:
    patients = {dataset.samples[row].patient for row in part.rows.tolist()}
    counts = np.bincount(part.labels, minlength=len(classes)).tolist()
    return PartSize(
        images=len(part),
        groups=len(np.unique(part.groups)),
        patients=None if None in patients else len(patients),
        classes=dict(zip(classes, counts, strict=True)),
    )


def _refuse_missing_class(summary: SplitSummary, data: TaskData, protocol: Protocol) -> None:
    parts = {"training": summary.train, "test": summary.test}
    if summary.rule.column or summary.rule.kind == "all":
        del parts["test"]  # a site may have a single class, since the folds are pooled
    if summary.rule.validation:
        parts["validation"] = summary.validation
    for part, size in parts.items():
        for number, name in enumerate(data.classes):
            if size.classes[name]:
                continue
            if summary.held_out:
                raise InputError(
                    f"Holding out {summary.held_out!r} leaves no {name!r} image in the {part} part. "
                    f"Each class must come from more than one {summary.rule.column}."
                )
            groups = data.examples.groups[data.examples.labels == number]
            folds = f" into {summary.rule.folds} folds" if summary.rule.kind == "kfold" else ""
            raise InputError(
                f"The {protocol} {summary.rule.kind} split of {data.dataset.name}{folds} leaves no {name!r} image "
                f"in a {part} part. That class has {len(groups)} images in {len(np.unique(groups))} groups "
                f"(patients and duplicates), and the largest group has {summary.largest_group} images. "
                "Check the patient ids, add data or choose another --split."
            )
