"""Findings as text for a terminal, as JSON, and as Markdown for a review."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from textwrap import TextWrapper, fill
from typing import get_args

import msgspec

from harness.audit.claims.audit import Audit
from harness.audit.claims.claim import AVERAGES, COUNTS, Claim, Finding, Verdict, listed, slashed
from harness.audit.claims.doubts import CLASS_COUNT, PREVALENCE
from harness.audit.claims.misfits import count_misfits
from harness.audit.claims.reading.entry import MAY_BE_MEANS
from harness.metrics import OVERALL, metric_title
from harness.text import aligned, counted, joined, json_text, markdown_text, printable, some

CAVEAT = (
    '"Possible" does not mean true: it says only that the figures agree with each other. '
    '"Impossible" is a fact of arithmetic under the stated test size and says nothing about its cause.'
)
_IN_FULL_UP_TO = 30  # claims; in a longer list a possible one takes a line
_NAMED = 4
_OPTIONS = {  # by the fact that each supplies
    CLASS_COUNT: "--classes N",
    MAY_BE_MEANS.fact: "--kind mean, or --folds 1 if they are not",
    PREVALENCE: "--own-prevalence, if none is assumed",
}

Line = tuple[int, str]  # its indent and its text


def as_read(claim: Claim) -> str:
    """A claim's figures, and all that its verdict assumes."""
    parts = [f"{metric_title(metric)} {figure.text}" for metric, figure in claim.figures.items()]
    parts += [f"{name.upper()} {count}" for name, count in claim.counts.items()]
    if claim.matrix:
        parts.append(f"matrix {[list(row) for row in claim.matrix]}")
    kind = [f"{claim.reading} average"] if claim.reading in AVERAGES else []
    if claim.is_mean:
        kind.append(f"{'trimmed ' if claim.trimmed else ''}mean over {claim.folds or 'its'} folds or runs")
    return "; ".join([", ".join(parts), _size(claim), *kind])


def _size(claim: Claim) -> str:
    positives, negatives = claim.sizes
    if parts := [f"{n} {name}" for name, n in (("positives", positives), ("negatives", negatives)) if n is not None]:
        return joined(parts)
    if claim.class_sizes:
        return f"classes of {slashed(claim.class_sizes)}"
    if claim.set_sizes:
        return f"a whole set of {slashed(claim.set_sizes)}"
    if size := claim.size or sum(map(sum, claim.matrix)):
        return f"{size} images"
    fractions = [slashed(figure.fraction) for figure in claim.figures.values() if figure.fraction]
    return f"printed as {joined(fractions)}" if fractions else "test size unknown"


def implied_intervals(claim: Claim, finding: Finding) -> str:
    ranges = []
    for metric, ends in finding.intervals.items():
        style = ".1%" if claim.figures[metric].text.endswith("%") else ".3f"
        ranges.append(f"{metric_title(metric)} {ends.low:{style}} to {ends.high:{style}}")
    return f"At this test size the 95% intervals are: {joined(ranges)}." if ranges else ""


def tally(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.verdict for finding in findings)
    verdicts = ", ".join(f"{counts[verdict]} {verdict}" for verdict in get_args(Verdict))
    return f"{counted(len(findings), 'claim')}: {verdicts}."


def shared_notes(audit: Audit) -> Iterator[tuple[str, str]]:
    """Each note once, with the rows that it is about."""
    rows = defaultdict(list)
    for finding in audit.findings:
        for note in finding.notes:
            rows[note].append(finding.id)
    for note, ids in rows.items():
        yield joined(ids) if len(ids) <= _NAMED else f"{ids[0]} and {len(ids) - 1} more", note


def echo(audit: Audit) -> str:
    """How a table was read, so that a shifted column or a wrong unit is seen at once."""
    columns = [f"{typed} → {name}" for name, typed in audit.table.headers.items()]
    lines = [f"Columns: {', '.join(columns)}", *(f"  {claim.id}: {as_read(claim)}" for claim in audit.table.claims)]
    return "\n".join(["How the table was read", *map(printable, lines), ""])


def is_summed_up(audit: Audit) -> bool:
    """Whether the findings stand first, and the possible claims are only counted."""
    return audit.table.is_paper or not audit.findings


def misfits_of(audit: Audit) -> list[list[tuple[Claim, Finding]]]:
    """Each impossible claim, then the misfits that one more fact would decide, by their table and that fact."""
    groups = defaultdict(list)
    for claim, finding in audit.pairs:
        if finding.needs and finding.verdict != "impossible":
            groups[claim.table or claim.id, finding.needs].append((claim, finding))
    return [*([pair] for pair in audit.pairs if pair[1].verdict == "impossible"), *groups.values()]


def located(claim: Claim) -> str:
    return f"{claim.id} (page {claim.page})" if claim.page and claim.part == "table" else claim.id


def distinct_misfits(audit: Audit) -> str:
    """What the tally leaves unsaid: repeats, inferred sizes, and how many undecided claims misfit."""
    misfits = count_misfits(audit.table.claims, audit.findings)
    said = [str(misfits)] if misfits.repeats or misfits.if_sizes_hold else []
    if is_summed_up(audit) and (unsure := sum(bool(finding.needs) for finding in audit.findings)):
        said.append(f"Of the undecided, {unsure} may not fit; what would decide it is named.")
    return " ".join(said)


def as_text(audits: Sequence[Audit], width: int = 100) -> str:
    brief = sum(len(audit.findings) for audit in audits) > _IN_FULL_UP_TO
    lines = []
    for audit in audits:
        if audits[1:] and not is_summed_up(audit):
            lines.append(printable(f"{audit.name}:"))
        for indent, text in _paper(audit) if is_summed_up(audit) else _table(audit, brief):
            wrapper = TextWrapper(width, " " * indent, " " * (4 if indent == 2 else indent))
            lines.append(wrapper.fill(printable(text)) if indent else printable(text))
    return "\n".join([*lines, fill(CAVEAT, width)])


def _verdict(claim: Claim, finding: Finding) -> Line:
    allowance = f" (allowing for {finding.allowance})" if finding.allowance else ""
    return 0, f"{finding.verdict:<12}{located(claim)}{allowance}"


def _listed(title: str, items: Sequence[str]) -> list[Line]:
    return [(0, ""), (0, title), *((2, item) for item in items)] if items else []


def _summary(audit: Audit) -> Iterator[Line]:
    yield 0, f"{audit.name}: {tally(audit.findings) if audit.findings else 'not checked.'}"
    if misfits := distinct_misfits(audit):
        yield 2, misfits


def _remarks(audit: Audit) -> Iterator[Line]:
    yield from _listed("Also:", [f"{ids}: {note}" for ids, note in shared_notes(audit)])
    needs = " ".join(finding.needs or "" for finding in audit.findings)
    ways = [f"{fact}: {option}" for fact, option in _OPTIONS.items() if fact in needs]
    yield from _listed("If you know it for every row, say:", ways)


def _table(audit: Audit, brief: bool) -> Iterator[Line]:
    for claim, finding in audit.pairs:
        yield _verdict(claim, finding)
        if not brief or finding.verdict != "possible":
            texts = (as_read(claim), finding.reason, claim.note, implied_intervals(claim, finding))
            yield from ((12, text) for text in texts if text)
    yield from _remarks(audit)
    yield 0, ""
    yield from _summary(audit)
    yield 0, ""


def _paper(audit: Audit) -> Iterator[Line]:
    yield from _summary(audit)
    for (claim, finding), *others in misfits_of(audit):
        quote = audit.table.sources[claim.id].quote
        yield from ((0, ""), _verdict(claim, finding), (12, f'"{quote}"' if quote else as_read(claim)))
        yield 12, finding.reason
        if others:
            yield 12, f"Likewise: {some((audit.table.sources[other.id].name for other, _ in others), _NAMED)}."
    yield from _remarks(audit)
    yield from _listed("Checked (--html FILE shows each row as it was read):", aligned(_places(audit)))
    yield from _listed("Passed over or assumed:", audit.table.notes)
    yield 0, ""


def _in_short(claim: Claim, finding: Finding) -> str:
    if finding.verdict != "undecided" or finding.needs:
        return finding.verdict
    if claim.figures.keys() == {"auc"}:
        return "undecided (AUC alone)"
    return "undecided (means)" if claim.is_mean else "undecided (no misfit shown)"


def _places(audit: Audit) -> list[tuple[str, str]]:
    places: dict[str, Counter[str]] = defaultdict(Counter)
    for claim, finding in audit.pairs:
        places[claim.where if claim.part == "table" else claim.part.capitalize()][_in_short(claim, finding)] += 1
    return [(where, ", ".join(f"{n} {word}" for word, n in words.most_common())) for where, words in places.items()]


def as_json(audits: Sequence[Audit]) -> str:
    """One record a claim. The first of each file also says what was passed over in that file."""
    return json_text(
        [
            {
                **msgspec.to_builtins(finding),
                "file": audit.name,
                "where": claim.where,
                "page": claim.page,
                "figures": {metric: figure.text.removesuffix("%") for metric, figure in claim.figures.items()},
                "counts": claim.counts,
                "file_notes": [] if index else audit.table.notes,
            }
            for audit in audits
            for index, (claim, finding) in enumerate(audit.pairs)
        ]
    )


def as_markdown(audits: Sequence[Audit], strict: bool = False) -> str:
    """Neutral words that a referee can paste into a review."""
    lenient = "truncation, rounding twice and figures computed from rounded inputs were allowed for"
    rounding = "each figure was taken to be rounded once" if strict else lenient
    blocks = []
    for audit in audits:
        blocks += [
            f"## Arithmetic check: {markdown_text(audit.name)}",
            "The printed figures were checked against each other and against the test size, where one is given; "
            f"{rounding}. {tally(audit.findings)} {CAVEAT}",
        ]
        brief = is_summed_up(audit) or len(audit.findings) > _IN_FULL_UP_TO
        items = [
            f"- **{markdown_text(located(claim))}** ({markdown_text(as_read(claim))}): {finding.verdict}. "
            + markdown_text(" ".join(filter(None, (finding.reason, claim.note, implied_intervals(claim, finding)))))
            for claim, finding in (chain(*misfits_of(audit)) if is_summed_up(audit) else audit.pairs)
            if not brief or finding.verdict != "possible"
        ]
        items += [f"- {markdown_text(ids)}: {markdown_text(note)}" for ids, note in shared_notes(audit)]
        items += [f"- Note: {markdown_text(note)}" for note in audit.table.notes]
        questions = [f"{number}. {markdown_text(text)}" for number, text in enumerate(_questions(audit), start=1)]
        blocks += ["\n".join(items), "### Questions for the authors", "\n".join(questions)]
    return "\n\n".join(filter(None, blocks))


def _questions(audit: Audit) -> Iterator[str]:
    def rows(chosen: Sequence[str]) -> str:
        return some(chosen, _NAMED) if len(chosen) > _NAMED else joined(chosen)

    pairs = audit.pairs
    misfits = [(claim, finding) for claim, finding in pairs if finding.verdict == "impossible"]
    for claim, finding in misfits[:_NAMED]:
        figures = listed(claim.figures, finding.conflict) if finding.conflict else "the counts and the test size"
        yield f"Could you check {figures} in {claim.id}, and say how the row was computed?"
    needed = defaultdict(list)
    for claim, finding in pairs:
        needed[finding.needs].append(claim.id)
    yield from (f"For {rows(ids)}, could you say {fact}?" for fact, ids in needed.items() if fact)
    if misfits:
        yield "Is any row an average over folds, runs or classes? Was any figure padded with zeros?"
    by_class = [(claim, finding) for claim, finding in pairs if claim.figures.keys() - OVERALL - {"auc"}]
    if ids := [c.id for c, finding in by_class if c.reading is None and finding.reading not in (None, "single")]:
        yield f"Which class is positive in {rows(ids)}, and are the figures averaged over the classes?"
    if ids := [claim.id for claim, finding in pairs if claim.is_mean and finding.verdict != "possible"]:
        yield f"Could you give each fold's or run's figures for {rows(ids)}?"
    if ids := [claim.id for claim, _ in pairs if claim.size is None]:
        yield f"How many test images of each class stand behind {rows(ids)}?"
    if any(finding.notes for finding in audit.findings):
        yield "Were all rows measured on one test set, and could you confirm the repeated or differing figures above?"
    if any(len(claim.counts) < len(COUNTS) for claim, _ in pairs):
        yield "Could you provide the confusion matrices, or the predictions for each test image?"
    yield "Were all images of one patient, and all copies of one image, kept on one side of the split?"
