"""What `study.toml` may say. Unknown keys are refused."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct, field

from harness.errors import InputError, one_of
from harness.metrics import BOARD_METRICS

Protocol = Literal["paper", "leak-free"]
Profile = Literal["quick", "paper"]
Precision = Literal["auto", "fp32"]
# imagenet: the pretrained weights that each model declares. none: random ones. Otherwise a checkpoint or a timm tag.
Weights = str
BY = "by:"  # starts a kind of split that holds out each value of a column in turn
Statistic = Literal["single", "fold_mean", "trimmed_mean"]
Part = Literal["train", "val", "test"]
PARTS: tuple[Part, ...] = ("train", "val", "test")
if TYPE_CHECKING:
    BoardMetric = str
    KeptEpoch = str
else:
    KeptEpoch = Literal["last", "best", "primary", *BOARD_METRICS]
    BoardMetric = Literal[BOARD_METRICS]
Count = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, lt=1)]
Amount = Annotated[float, Meta(ge=0, le=1e9)]  # the bound keeps out `inf`, which JSON cannot store
Size = Annotated[int, Meta(ge=16, le=2048)]
# Some keys of a Recipe or Split, laid over the full one.
Changes = dict[str, Any]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the TOML file."""


class Augment(Section, frozen=True, kw_only=True):
    """Each amount is the largest change, drawn uniformly in both directions."""

    flip: bool = False  # left to right
    flip_vertical: bool = False
    rotate: Amount = 0  # degrees
    shift: Share = 0
    scale: Share = 0
    brightness: Share = 0
    contrast: Share = 0


class Recipe(Section, frozen=True, kw_only=True):
    size: Size | None = None  # without one, each model's own
    weights: Weights = "imagenet"  # models that declare no ImageNet weights go on the board for random ones
    # model: its own mean and std. unit: 0 to 1. centred: less the training mean. centred-255: the same on 0 to 255.
    normalize: Literal["model", "unit", "centred", "centred-255"] = "model"
    enhance: str | None = None  # FILE.py:FUNCTION from and to uint8 (size, size, 3)
    enhanced: Literal["replace", "twins", "off"] = "replace"  # twins: each image also keeps its original
    augment: Augment = Augment()
    epochs: Annotated[int, Meta(ge=0)] = 10  # 0 leaves the network as it starts, for a feature classifier
    batch_size: Count = 32
    loss: str = ""  # FILE.py:FUNCTION, from the network's output and the labels; without one, cross-entropy
    transform: str = ""  # FILE.py:FUNCTION, from a training batch's images and labels to both
    settings: dict[str, Any] = {}  # keyword arguments, each for those of the recipe's functions that name it
    optimizer: str = "adam"  # or adamw, sgd or FILE.py:FUNCTION
    learning_rate: Annotated[float, Meta(gt=0, le=1e9)] = 1e-4
    momentum: Share = 0.9  # SGD only
    weight_decay: Amount = 0
    schedule: str = "constant"  # or step, cosine or FILE.py:FUNCTION
    step_epochs: Count | tuple[Count, ...] = 10  # the rate falls every so many epochs, or after each of those listed
    step_factor: Amount = 0.1
    warmup: Share = 0  # of all steps
    class_weights: bool = False
    label_smoothing: Share = 0
    # best: the lowest validation loss. A metric, or the task's primary one: its highest validation figure.
    keep_epoch: KeptEpoch = "last"
    threshold: Literal["half", "validation"] = "half"  # validation: the best Youden index there
    classifier: Literal["network", "svm", "logistic"] = "network"  # the last two are fitted on penultimate features
    tune: dict[str, Any] = {}  # KEY, augment.KEY, settings.KEY or args.KEY → the values to choose from on validation

    def __post_init__(self) -> None:
        for key, known in {"optimizer": ("adam", "adamw", "sgd"), "schedule": ("constant", "step", "cosine")}.items():
            if ".py" not in getattr(self, key):
                one_of(f"value of recipe.{key}:", getattr(self, key), (*known, "FILE.py:FUNCTION"))

    @property
    def functions(self) -> dict[str, str]:
        """The user's own, by key."""
        chosen = {key: getattr(self, key) for key in ("optimizer", "schedule") if ".py" in getattr(self, key)}
        return {key: getattr(self, key) for key in ("loss", "transform") if getattr(self, key)} | chosen


class Split(Section, frozen=True, kw_only=True):
    """Its fields are hashed into every stored `split_key`, so it cannot gain one."""

    kind: str = "auto"  # the data's own split if it has one, else a hold-out
    test: Annotated[float, Meta(gt=0, lt=1)] = 0.2  # of all images; hold-out only
    validation: Share = 0  # of all images
    folds: Annotated[int, Meta(ge=2, le=1000)] = 5

    def __post_init__(self) -> None:
        if self.kind == BY:
            raise InputError(f"Name the manifest's column, as in {BY}hospital.")
        if not self.column:
            one_of("split", self.kind, ("auto", "given", "holdout", "kfold", "all", f"{BY}COLUMN"))

    @property
    def column(self) -> str | None:
        return self.kind.removeprefix(BY) if self.kind.startswith(BY) else None

    @property
    def trainings(self) -> int:
        """In each seed."""
        return self.folds if self.kind == "kfold" or self.column else 1

    def effective(self) -> "Split":
        """With the keys that its kind ignores at their defaults."""
        test = self.test if self.kind in ("auto", "holdout") else Split().test
        folds = self.folds if self.kind == "kfold" else Split().folds
        return Split(kind=self.kind, test=test, folds=folds, validation=self.validation)


class Model(Section, frozen=True, kw_only=True):
    """`builder` takes the number of classes and `args`, and `pretrained` and `size` if it has such parameters."""

    builder: str  # FILE.py:FUNCTION, relative to the study
    args: dict[str, Any] = {}
    title: str = ""
    imagenet: str | None = None  # names the pinned weights that `pretrained=True` loads
    checkpoint: str | None = None  # in place of those, a file of weights, relative to the study
    benchmark: bool = True  # whether "*" includes it, if it is bundled
    size: Size = 224
    min_size: Size = 32  # a recipe's smaller size is raised to this
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"
    gmacs: Amount = 4  # multiply-adds of one image at `size`, in billions: orders jobs and estimates their time
    megaparameters: Amount = 30  # estimates memory
    static: bool = False  # every step runs the same operations, so a GPU may replay them as a CUDA graph
    assumed: Literal["nothing", "little", "some", "most"] | None = None  # how much of the network its paper left unsaid
    assumptions: tuple[str, ...] = ()


class Task(Section, frozen=True, kw_only=True):
    data: str | tuple[str, ...]  # known data sets, `phantom`, or paths relative to the study; several are pooled
    title: str = ""
    columns: dict[str, str] = {}  # role → the manifest's name for that column
    part: Part | None = None  # use only this part of the data's own split
    paper_data: bool | None = None  # a verdict needs true; false where `data` only stands in for the paper's
    data_note: str = ""  # why this release is accepted, or how it differs
    classes: dict[str, tuple[str, ...]] = {}  # class → the labels that count as it; other labels are left out
    positive: str | None = None
    split: Split = Split()
    external: tuple[str, ...] = ()  # further test sets, named as `data` is
    models: tuple[str, ...] = ()  # without any, the study's
    recipe: Changes = {}
    primary: BoardMetric = "accuracy"  # the figure that decides a verdict
    statistic: Statistic = "single"  # what the paper printed
    fallback: bool = False  # runs only by name, or when no other task has its data


class Sweep(Section, frozen=True, kw_only=True):
    key: str  # recipe.KEY, split.KEY or args.KEY
    values: Annotated[tuple[int | float | str | bool, ...], Meta(min_length=1)]


class Variant(Section, frozen=True, kw_only=True):
    """An ablation, a sweep or another way to use a model."""

    title: str = ""
    tasks: tuple[str, ...] = ()  # without any, all
    models: tuple[str, ...] = ()  # without any, the task's first
    recipe: Changes = {}
    split: Changes = {}
    args: dict[str, Any] = {}
    sweep: Sweep | None = None
    default: bool = False  # runs unasked


class Paper(Section, frozen=True, kw_only=True):
    citation: str
    short: str  # as in "Fang and Wang 2021"
    doi: str = ""
    data: str = ""  # what the published figures were measured on
    assumptions: tuple[str, ...] = ()  # about recipe and protocol; a network's stand with its model


class Seeds(Section, frozen=True, kw_only=True):
    paper: Annotated[int, Meta(ge=1, le=1000)] = 5
    quick: Annotated[int, Meta(ge=1, le=1000)] = 1


class Study(Section, frozen=True, kw_only=True):
    format: Literal[1] = 1
    name: str = ""  # without one, the folder's
    title: str = ""
    paper: Paper | None = None
    protocols: Annotated[tuple[Protocol, ...], Meta(min_length=1)] = ("leak-free",)
    seeds: Seeds = Seeds()
    run: tuple[str, ...] = ()  # models to run; without any, the study's own. "*" is every bundled model
    models: dict[str, Model] = field(default_factory=dict)
    recipe: Recipe = Recipe()
    quick: Changes = {}  # what the quick profile changes
    model_recipes: dict[str, Changes] = {}
    tasks: Annotated[dict[str, Task], Meta(min_length=1)]
    variants: dict[str, Variant] = {}
