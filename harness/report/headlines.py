"""The first screen in words, the same on the page and in Markdown."""

from collections import Counter, defaultdict
from typing import NamedTuple

from harness.audit.claims.rounding import agree
from harness.metrics import metric_title
from harness.report import words
from harness.scoring.answers import Answer, Answers, headline
from harness.scoring.audits import DataAudit
from harness.scoring.leaderboard import titles
from harness.scoring.leaderboard.records import BoardView, Line, Placed, Report, StudyView
from harness.scoring.verdicts import changed_settings
from harness.text import counted, number

VERDICTS = {
    "consistent": "The figure lies inside the range of our reruns.",
    "lower": "Our rebuild scored lower than the paper.",
    "higher": "Our rebuild scored higher than the paper.",
    "inconclusive": "Too few seeds leave the range too wide, or what the paper leaves unsaid decides.",
}
QUESTION_TITLES = {
    "arithmetic": "Arithmetic",
    "rerun": "Rerun",
    "leak_free": "Leak-free",
    "shortcut": "Needs the anatomy",
    "external": "Other data",
}
_FINDINGS = {
    ("rerun", "yes"): "a rerun of our rebuild could give the figure for",
    ("rerun", "no"): "our rebuild falls short for",
    ("leak_free", "no"): "a score falls on a leak-free split for",
    ("shortcut", "no"): "the images' edge alone comes close for",
    ("external", "no"): "a score falls on other data for",
    ("arithmetic", "no"): "some printed figures cannot be true in",
}
# For the heads of narrow columns.
SHORT_QUESTIONS = {
    "arithmetic": "Can all we read be true?",
    "rerun": "Could our rebuild give it?",
    "leak_free": "Does it hold leak\u2011free?",
    "shortcut": "Does it need the anatomy?",
    "external": "Does it hold on other data?",
}
AUDIT_QUESTIONS = ("leak_free", "shortcut")
AUDIT_MODELS = {"lookup": "Nearest image", "linear": "Whole image", "rim": "Rim alone", "border": "Border alone"}


class Note(NamedTuple):
    title: str
    text: str
    anchor: str  # where the page says more


def line_verdict(line: Line) -> tuple[str, str]:
    """A claim's verdict, and a sentence on it."""
    if line.main is None:
        return "not run", line.unjudged
    verdict = line.verdict or "not comparable"
    return verdict, VERDICTS.get(verdict) or line.main.row.verdict_reason or ""


def overview(report: Report) -> tuple[str, str]:
    """What is established on the papers' own data, and then what is open."""
    answers = [study.summary.answers for study in report.studies if study.summary]
    found = Counter[tuple[str, str]](
        (key, one.answer) for each in answers for key, one in each.items() if not one.stand_in
    )
    parts = [f"{phrase} {found[finding]}" for finding, phrase in _FINDINGS.items() if found[finding]]
    papers = counted(len(answers), "paper")
    rerun = sum(any(line.tier == 0 for line in study.lines) for study in report.papers)
    so_far = f"So far {rerun or 'none'} of them {'have' if rerun > 1 else 'has'} been rerun in full."
    return (
        f"Of {papers}, {'; '.join(parts)}." if parts else f"Nothing is established yet about {papers}.",
        so_far if rerun < len(answers) else "",
    )


def answer_word(answer: Answer) -> str:
    return f"{answer.answer} (stand-in data)" if answer.stand_in and answer.answer != "unknown" else answer.answer


def answers_of(study: StudyView, line: Line) -> Answers:
    """On the first screen, arithmetic is about all of a paper's figures."""
    assert study.summary
    return line.answers | {"arithmetic": study.summary.answers["arithmetic"]}


def headline_of(study: StudyView, line: Line) -> str:
    """A paper's second line speaks only of its own runs."""
    assert study.summary
    if line is study.lead[0]:
        return study.summary.headline
    return headline({key: one for key, one in line.answers.items() if key != "arithmetic"})


def run_label(line: Line) -> str:
    """Only a run that follows the paper is called a rebuild of it."""
    if line.main is None or line.main.row.has_verdict or not line.reproduced:
        return "Our rebuild" if line.bundled else "Your rebuild"
    board = line.main.board
    if board.stand_in:
        return "Stand-in run"
    return "Your run" if board.undeclared_data else "Altered run"


def _caution(study: StudyView, line: Line) -> str:
    """What the first screen must say of a run, in words that need no glossary."""
    if line.main is None:
        return line.unjudged or "Not rerun yet."
    board, row = line.main.board, line.main.row
    if line.verdict == "inconclusive":
        return VERDICTS["inconclusive"]
    if row.has_verdict and row.judged:
        span = f"{number(row.judged.predicted_low)} to {number(row.judged.predicted_high)}"
        side = {"consistent": "inside", "lower": "above", "higher": "below"}[str(line.verdict)]
        reruns = f"Reruns of the rebuild could print {span}; the published figure lies {side} that range."
        if row.judged.by_rounding:
            reruns += " The verdict allows for the figure's rounding."
        fair = " The shortfall may be our rebuild's." if line.verdict == "lower" else ""
        return (fair if span in headline_of(study, line) else reruns + fair).strip()
    differences = {
        f"{board.test} stands in for the paper's data": board.stand_in,
        "the data are not declared to be the paper's": board.undeclared_data,
        "training was shortened": board.profile == "quick",
        "settings were changed": bool(changed_settings(board.overrides)),
    }
    found = "; ".join(text for text, applies in differences.items() if applies)
    return f"Not a reproduction: {found}." if found else f"Not a reproduction. {row.verdict_reason}"


def abstract_note(study: StudyView, line: Line) -> str:
    """Why the figure shown is not the one that a reader knows from the abstract, where its transcription says."""
    claim = line.claim.claim
    shown = claim.figures[line.metric]
    for other in (one.claim for one in study.claims):
        alike = all(getattr(other, name) == getattr(claim, name) for name in ("task", "model", "variant", "test"))
        if alike and other.part == "abstract" and other.note and len(other.figures) == 1:
            [figure] = other.figures.values()
            if not agree(figure, shown):
                why = other.note[0].lower() + other.note[1:].removesuffix(".")
                return f"We show {shown.text} from {claim.where}, not the abstract's {figure.text} ({why})."
    return ""


def audit_questions(audit: DataAudit) -> tuple[str, ...]:
    return (*AUDIT_QUESTIONS, "arithmetic") if audit.claim else AUDIT_QUESTIONS


def audit_caution(audit: DataAudit) -> str:
    """A fall at equal training size starts from figures that the picture does not show."""
    if not audit.controls or audit.answers["leak_free"].answer != "no":
        return ""
    scores = (f"{AUDIT_MODELS[one.model].lower()} {number(one.metrics[audit.metric].value)}" for one in audit.controls)
    return f"The leak-free split has fewer training images. With as many dropped at random: {', '.join(scores)}."


def notes(study: StudyView, line: Line) -> list[Note]:
    """What a verdict must not be read without."""
    if line.reproduced is None or not line.reproduced.row.has_verdict:
        return _main_claim(study, line)
    board, row = line.reproduced.board, line.reproduced.row
    leaks = words.leak_sentence(board)
    if row.by_relative:
        leaks += f" {words.relatives_sentence(row)}"
    found = [
        Note("Leaks", leaks, f"{study.id}-gaps" if row.protocol_gap else board.id),
        Note("Our rebuild", words.rebuild_sentence(row) + _readings(line), row.id),
        Note("Assumed", " ".join(row.detail.assumptions[:1]), f"{study.id}-assumed"),
        *(_control(line, control) for control in line.controls[:1]),
    ]
    return [note for note in found if note.text] + _main_claim(study, line)


def _main_claim(study: StudyView, line: Line) -> list[Note]:
    """The first screen shows the claim with the strongest finding, which must not pass for the paper's main one."""
    first = study.lines[0]
    if line not in study.lead or line.claim.claim.task == first.claim.claim.task:
        return []
    figure = f"{metric_title(first.metric)} {words.published(first.claim.claim.figures[first.metric])}"
    state = "It is shown under Papers" if first.main else "It has not been run"
    if first.reproduced and first.reproduced.row.has_verdict and (judged := first.reproduced.row.judged):
        gap = first.reproduced.row.protocol_gap
        leak_free = f", and {number(gap.leak_free)} leak-free" if gap else ""
        rounding = ", allowing for its rounding" if judged.by_rounding else ""
        state = f"It is {first.verdict}{rounding}: the rebuild scores {number(judged.ours.value)}{leak_free}"
    return [Note("Main claim", f"{first.task_title}, {figure}. {state}.", first.claim.anchor)]


def cautions(study: StudyView, line: Line) -> str:
    """A main claim that has been rerun is told on the first screen, whichever claim has the strongest finding."""
    main = [f"{note.title}: {note.text}" for note in _main_claim(study, line) if study.lines[0].tier == 0]
    return " ".join(filter(None, [_caution(study, line), abstract_note(study, line), *main]))


def _readings(line: Line) -> str:
    found = ", ".join(
        f"{amount} {verdict}" for verdict, amount in sorted(Counter(str(row.verdict) for row in line.readings).items())
    )
    return f" Other readings of the paper: {found}." if found else ""


def _control(line: Line, control: Placed) -> Note:
    row, gap = control.row, control.row.protocol_gap
    start = titles.other_weights(row) or ("ImageNet" if row.pretrained else "random")
    among = f", the highest of {len(line.controls)} other models," if line.controls[1:] else ""
    leak_free = f", and {number(gap.leak_free)} leak-free" if gap and gap.metric == line.metric else ""
    score = str(row.metrics[line.metric])
    return Note(
        "Control", f"{row.name} from {start} weights{among} scored {score} on the same splits{leak_free}.", row.id
    )


def external_tests(report: Report) -> list[Note]:
    """How each set of models fared on a data set that it never trained on."""
    tests: dict[tuple[object, ...], list[BoardView]] = defaultdict(list)
    for board in report.boards:
        if board.test != board.data and not (board.synthetic or board.choosing):
            tests[board.bundled, board.study, board.task, board.data, board.test, board.profile].append(board)
    found = []
    for boards in tests.values():
        first = boards[0]
        if weak := words.at_chance(row for board in boards for row in board.rows):
            runs = f"{'bundled' if first.bundled else 'your'} {first.study} runs, {first.profile} profile"
            text = f"Trained on {first.data} and tested on {first.test}, {weak} are not shown to beat chance ({runs})."
            found.append(Note("External test", text, first.id))
    return found
