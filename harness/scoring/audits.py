"""The stored form of a data set's audit. It stands alone: showing it needs no job and no image."""

from pathlib import Path

from msgspec import Struct

from harness.files import safe_name
from harness.results.records import RESULTS_FORMAT, SplitSummary
from harness.scoring.answers import Answers
from harness.stats.intervals import Estimate
from harness.tables.display import Tabular

THINNED = "thinned"  # the paper protocol, less as many training images at random as the leak-free one drops


class Rung(Struct, frozen=True):
    """One model under one protocol."""

    model: str  # lookup, linear, rim or border
    protocol: str  # paper, leak-free or thinned
    metrics: dict[str, Estimate]


class DataAudit(Struct, Tabular, frozen=True, kw_only=True):
    format: int = RESULTS_FORMAT
    data: str
    fingerprint: str
    synthetic: bool
    images: int
    positive: str | None
    backbone: str | None  # None if it could not be run
    seeds: int
    split: SplitSummary  # the first leak-free one
    related_share: float  # of test images with a relative in training, under the paper protocol
    metric: str  # the one that decides
    claim: dict[str, str]  # metric → figure, as given
    claimed: float | None  # its figure in `metric`
    chance: float | None  # what guessing scores
    rungs: list[Rung]
    controls: list[Rung]  # the thinned ones
    leaks: dict[str, Estimate]  # by model: what relatives add, at equal training size
    answers: Answers
    headline: str
    sentences: list[str]
    notes: list[str]
    command: str

    @property
    def has_finding(self) -> bool:
        """Relatives across the data's own split count even where no gain from them is shown."""
        crossed = self.split.rule.kind == "given" and self.related_share > 0
        return crossed or "no" in (self.answers["leak_free"].answer, self.answers["shortcut"].answer)

    def figure(self, model: str, protocol: str, metric: str | None = None) -> Estimate | None:
        found = (one for one in (*self.rungs, *self.controls) if (one.model, one.protocol) == (model, protocol))
        return next((one.metrics.get(metric or self.metric) for one in found), None)


def audit_path(results: Path, audit: DataAudit) -> Path:
    """A later audit of the same images, split in the same way, takes the place of an earlier one."""
    return results / "audits" / f"{safe_name(audit.data)}-{audit.split.rule.kind}-{audit.fingerprint[:8]}.json"
