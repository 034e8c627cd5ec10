"""Each claim's five answers from the rows that bear on it, and each paper's headline."""

from collections.abc import Sequence

from msgspec.structs import replace

from harness.audit.claims.misfits import Misfits
from harness.metrics import metric_title
from harness.scoring.answers import (
    CLOSE_SHARE,
    Answer,
    Answers,
    external_answer,
    headline,
    leak_free_answer,
    shortcut_answer,
    strength,
    unknown,
)
from harness.scoring.audits import DataAudit
from harness.scoring.claims import Match, as_fraction
from harness.scoring.leaderboard.records import BoardView, Judged, Line, Placed, RowView, Summary
from harness.scoring.verdicts import VerdictName, changed_settings
from harness.stats.outcomes import MIN_SEEDS
from harness.stats.paired import Difference
from harness.text import counted, joined, number

NOT_RUN = "It has not been run."
_REACHED: dict[VerdictName | None, bool] = {"consistent": True, "higher": True, "lower": False}


def answered(line: Line, audits: Sequence[DataAudit]) -> Line:
    verdict, rerun = _rerun(line)
    answers: Answers = {"arithmetic": _arithmetic(line.claim), "rerun": rerun}
    if (main := line.main) is None:
        rest = unknown(line.unjudged or NOT_RUN)
        return replace(line, answers=answers | {"leak_free": rest, "shortcut": rest, "external": rest})
    printed = line.claim.claim.figures[line.metric].value
    answers["leak_free"] = _qualified(_leak_free(line, printed), main)
    answers["shortcut"] = _shortcut(line, main, printed, audits)
    answers["external"] = _qualified(_external(line, main, printed), main)
    return replace(line, verdict=verdict, answers=answers)


def summary(lines: Sequence[Line], misfits: Misfits, undecided: int) -> Summary | None:
    """The claim with the strongest finding speaks for its paper; among equals, the one rerun most closely."""
    found = []
    for line in [line for line in lines if not line.claim.claim.variant] or lines:
        elsewhere = line.answers["arithmetic"].answer != "no"
        answers: Answers = line.answers | {"arithmetic": _paper_arithmetic(line, misfits, undecided)}
        several = any(other.claim.claim.task != line.claim.claim.task for other in lines)
        sentence = headline(answers, misfits_elsewhere=elsewhere, about=line.task_title if several else "")
        bundled = line.bundled
        order = (strength(answers, misfits_elsewhere=elsewhere), line.tier, bundled)
        found.append((order, Summary(headline=sentence, answers=answers, claim=line.claim.claim.id, bundled=bundled)))
    return min(found, key=lambda pair: pair[0])[1] if found else None


def _arithmetic(match: Match) -> Answer:
    finding = match.finding
    if finding.verdict == "impossible":
        return Answer("no", f"These figures cannot all be true. {finding.reason}")
    if finding.verdict == "possible":
        return Answer("yes", f"{finding.reason} Figures that agree with each other need not be true.")
    return unknown(finding.reason)


def _paper_arithmetic(line: Line, misfits: Misfits, undecided: int) -> Answer:
    """For all of a paper's figures, and not only the claim's."""
    own = line.answers["arithmetic"]
    if misfits.impossible:
        claim, results = line.claim.claim, counted(misfits.results, "distinct result")
        among = "among them" if own.answer == "no" else "though not"
        figure = f"{line.model_title}'s {metric_title(line.metric)} of {as_fraction(claim.figures[line.metric].value)}"
        return Answer(
            "no", f"Arithmetic rules out {len(misfits.impossible)} of the paper's {results}, {among} {figure}."
        )
    if undecided and own.answer != "no":
        return unknown(f"{misfits} Arithmetic leaves {counted(undecided, 'row')} undecided.")
    return replace(own, reason=f"{own.reason} {misfits}")


def _rerun(line: Line) -> tuple[VerdictName | None, Answer]:
    if line.main is None:
        return None, unknown(line.unjudged or NOT_RUN)
    row = line.main.row
    verdict, reason = row.verdict or "not comparable", row.verdict_reason or ""
    if verdict in ("not comparable", "inconclusive"):
        return verdict, Answer("unknown", reason, _stands_in(line.main))
    # A reading with too few seeds says nothing; one that hangs on another unstated detail leaves the matter open.
    tried = [one for one in line.readings if one.judged and one.judged.predicted_low is not None]
    if others := [one for one in tried if _reaches(one) != _reaches(row)]:
        both = " ".join(f"Under {one.variant}, {one.verdict}: {one.verdict_reason}" for one in others)
        return "inconclusive", unknown(
            f"What the paper leaves unsaid decides. As first read, {verdict}: {reason} {both}"
        )
    alike = sum(one.verdict != "inconclusive" for one in tried)
    agree = f" {counted(alike, 'other reading')} of the paper gave the same answer." if alike else ""
    if verdict == "lower":
        return verdict, Answer("no", f"{reason}{agree} The shortfall may be our rebuild's.")
    return verdict, Answer("yes", reason + agree)


def _reaches(row: RowView) -> bool | None:
    """A figure inside a range too wide to decide is not ruled out either."""
    return True if row.judged and row.judged.unnoticed is not None else _REACHED.get(row.verdict)


def _leak_free(line: Line, printed: float) -> Answer:
    gap = line.reproduced and line.reproduced.row.protocol_gap
    if not (line.reproduced and line.leak_free and gap):
        return unknown("It needs the same recipe under both protocols.")
    if gap.paper is None or gap.leak_free is None:
        return unknown("The figure is undefined in some run.")
    known = line.leak_free.board.related_share is not None
    found = leak_free_answer(
        gap.metric, gap.paper, gap.leak_free, gap.difference, patients_known=known, printed=printed
    )
    if found.answer == "yes" and line.reproduced.row.verdict == "lower":
        return unknown(f"Our rebuild falls short under either protocol. {found.reason}")
    return _with_enough_seeds(found, gap.seeds)


def _external(line: Line, main: Placed, printed: float) -> Answer:
    """One fall shown is enough for a `no`, and a `yes` needs every set."""
    found = [
        _with_enough_seeds(
            external_answer(line.metric, gap.home, gap.external, gap.difference, gap.test, printed=printed), gap.seeds
        )
        for gap in main.row.external_gaps
        if gap.home is not None and gap.external is not None
    ]
    if not found:
        return unknown("This recipe has not been tested on a further data set with every class (`--external`).")
    found.sort(key=lambda one: ("no", "unknown", "yes").index(one.answer))
    return Answer(found[0].answer, " ".join(one.reason for one in found))


def _shortcut(line: Line, main: Placed, printed: float, audits: Sequence[DataAudit]) -> Answer:
    """The border on the row's own splits or, where that does not decide, the rim from an audit of the same images."""
    assert main.row.judged
    found = [main.row.judged.shortcut]
    for audit in audits:
        if one := _rim_answer(audit, main.board, main.row.judged, printed):
            found.append(replace(one, reason=f"{one.reason} This is from an audit of the same images."))
    best = min(reversed(found), key=lambda one: ("no", "yes", "unknown").index(one.answer))
    return replace(best, stand_in=_stands_in(main))


def _rim_answer(audit: DataAudit, board: BoardView, judged: Judged, printed: float) -> Answer | None:
    """A data set's own test images can be far harder than drawn ones, so the audit must split as the board does."""
    ours = (board.data_fingerprint, len(board.classes), board.split.rule.kind == "given")
    theirs = (audit.fingerprint, len(audit.split.test.classes), audit.split.rule.kind == "given")
    chance = {audit.metric: audit.chance, "auc": 0.5}.get(judged.metric)
    if ours != theirs or board.test != board.data or chance is None:
        return None
    whole, rim = (audit.figure(model, board.protocol, judged.metric) for model in ("linear", "rim"))
    if not (whole and rim):
        return None
    # An audit stores no paired difference; the intervals' far ends bound it.
    lead = Difference(None, (whole.low or 0) - (rim.high or 1), (whole.high or 1) - (rim.low or 0), None)
    found = shortcut_answer(judged.metric, whole, rim, lead, chance, rim=True, printed=printed)
    if found.answer == "no":  # unless the rim only served to recognise relatives, which the audit rules out
        alone = audit.figure("rim", "leak-free", judged.metric)
        leak_free = f" Leak-free it scores {number(alone.value)}." if alone and board.protocol == "paper" else ""
        return Answer("no", found.reason + leak_free) if audit.answers["shortcut"].answer == "no" else None
    border_may_do = judged.floor and (judged.floor.high or 1) >= chance + CLOSE_SHARE * (printed - chance)
    return None if border_may_do else found


def _with_enough_seeds(found: Answer, seeds: int) -> Answer:
    if seeds >= MIN_SEEDS:
        return found
    figures = found.reason.partition(" A fall of up to")[0]
    return unknown(f"An answer needs {MIN_SEEDS} seeds, to allow for training noise; this has {seeds}. {figures}")


def _stands_in(main: Placed) -> bool:
    return main.board.stand_in or main.board.undeclared_data


def _qualified(found: Answer, main: Placed) -> Answer:
    """What was measured on a reduced recipe says so in its first sentence."""
    board = main.board
    changed = [
        *(["the quick profile"] if board.profile == "quick" else []),
        *(f"{k} {v}" for k, v in changed_settings(board.overrides).items()),
    ]
    reason = found.reason
    if changed and found.answer != "unknown":
        first, stop, rest = reason.removesuffix(".").partition(". ")
        reason = f"{first}, with {joined(changed)}{stop}{rest}."
    return Answer(found.answer, reason, _stands_in(main))
