"""Public data sets that studies name: where they come from, what a whole release holds, and their known flaws."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.errors import one_of
from harness.study.schema import PARTS


@dataclass(frozen=True)
class Download:
    url: str
    name: str  # the file's path in the data set's folder; a zip file is unpacked beside itself
    hash: str | None = None  # "sha256:..." or "md5:..."


@dataclass(frozen=True)
class Release:
    """What tells the publisher's release from a copy that merely has its counts."""

    identity: str | None = None  # digest of contents, labels, patients and parts; where known, it alone decides
    names: str = ".*"  # every file name matches this pattern
    format: str | None = None
    size: tuple[int, int] | None = None  # of every image; None where sizes differ
    min_bytes: int = 0  # of all images, with those of the other data sets in the same archive
    test_counts: Mapping[str, int] = field(default_factory=dict)
    other_counts: Mapping[str, int] | None = None  # where the publisher's archive and statement disagree


@dataclass(frozen=True)
class KnownDataSet:
    name: str
    title: str
    citation: str
    terms: str
    page: str
    layout: str
    folders: tuple[str, ...]  # that lie side by side in the data set's own folder
    counts: Mapping[str, int]
    patient_rule: str
    flaws: tuple[str, ...]
    release: Release | None  # None: no copy can be confirmed as whole
    downloads: tuple[Download, ...] = ()
    kaggle: str | None = None
    download_bytes: int | None = None
    subfolder: str | None = None  # where one archive holds several data sets
    file: str | None = None  # where the whole data set is one file


_NO_PATIENTS = "None published, so patient leakage is unknown."
_COVID_CT_MIRROR = "https://raw.githubusercontent.com/zziyifan/COVID-CT/master"
_MENDELEY = "https://data.mendeley.com/public-files/datasets/{}/files/{}/file_downloaded"
_RADIOGRAPHY = "tawsifurrahman/covid19-radiography-database"
_BRAIN = "masoudnickparvar/brain-tumor-mri-dataset/versions/1"
_CHOWDHURY = "Chowdhury et al. 2020, Can AI help in screening viral and COVID-19 pneumonia? IEEE Access 8"


def _from_covid_ct_mirror(name: str, md5: str | None = None) -> Download:
    return Download(f"{_COVID_CT_MIRROR}/{name}", name, md5 and f"md5:{md5}")


def _el_shafai(name: str, subfolder: str, counts: Mapping[str, int]) -> KnownDataSet:
    return KnownDataSet(
        name=name,
        title=f"Extensive COVID-19 X-Ray and CT Chest Images, version 3: {subfolder}",
        citation="El-Shafai and Abd El-Samie 2020, Extensive COVID-19 X-Ray and CT Chest Images Dataset. Mendeley Data",
        terms="Reported as CC BY 4.0 (unconfirmed)",
        page="https://data.mendeley.com/datasets/8h65ywd2jr/3",
        layout=f"COVID-19 Dataset/{subfolder}/{{COVID,Non-COVID}}",
        folders=("COVID", "Non-COVID"),
        subfolder=subfolder,
        counts=counts,
        patient_rule=_NO_PATIENTS,
        flaws=("Published already augmented, with no record of each image's original, so any split can leak.",),
        release=Release(min_bytes=3_800_000_000),
        downloads=(
            Download(
                _MENDELEY.format("8h65ywd2jr", "fad8e33f-0d94-4316-b852-5f9f4814ea48"),
                "COVID-19 Dataset.zip",
                "sha256:35a65604be12bc092334191de5dc2848545e1a52e4aa37c21c1760a6d84cee3b",
            ),
        ),
        download_bytes=3_998_246_124,
    )


def _medmnist(name: str, title: str, md5: str, identity: str, counts: Mapping[str, int], *flaws: str) -> KnownDataSet:
    file = f"{name}.npz"
    return KnownDataSet(
        name=name,
        title=f"{title}, at 28 pixels",
        citation="Yang et al. 2023, MedMNIST v2. Scientific Data 10:41; and the source that it names for these images",
        terms="CC BY 4.0",
        page="https://medmnist.com",
        layout=f"{file}, with its training, validation and test parts",
        folders=(),
        file=file,
        counts=counts,
        patient_rule=_NO_PATIENTS,
        flaws=flaws,
        release=Release(identity=identity),
        downloads=(Download(f"https://zenodo.org/records/10519652/files/{file}?download=1", file, f"md5:{md5}"),),
    )


_ALL = (
    KnownDataSet(
        name="covid-ct",
        title="UCSD COVID-CT",
        citation="Yang, Zhao et al. 2020, COVID-CT-Dataset: a CT scan dataset about COVID-19. arXiv:2003.13865",
        terms="No open licence; copyright stays with the papers that the slices were cut from",
        page="https://github.com/UCSD-AI4H/COVID-CT",
        layout="CT_COVID, CT_NonCOVID (or both under Images-processed), Data-split and the two MetaInfo tables",
        folders=("CT_COVID", "CT_NonCOVID"),
        counts={"COVID": 349, "NonCOVID": 397},
        patient_rule="From the MetaInfo tables. The p23 in a file name is a page number.",
        flaws=(
            "Slices were cut from papers and web pages, and the two classes come from different sources.",
            "Two COVID test images reappear, re-encoded, as non-COVID training images.",
            "The publisher's repository is reported offline, so `get` uses a mirror. Some forks alter the split.",
        ),
        release=Release(identity="8f437edb599a17e96d2b"),
        downloads=(
            _from_covid_ct_mirror("Images-processed/CT_COVID.zip", "302d5a9df44321a6d4dce24db6fada89"),
            _from_covid_ct_mirror("Images-processed/CT_NonCOVID.zip", "7d372187a33ae18d1bb5ec63c7cc65cf"),
            _from_covid_ct_mirror("COVID-CT-MetaInfo.xlsx"),
            _from_covid_ct_mirror("NonCOVID-CT-MetaInfo.csv"),
            *(
                _from_covid_ct_mirror(f"Data-split/{label}/{part}CT_{label}.txt")
                for label in ("COVID", "NonCOVID")
                for part in PARTS
            ),
        ),
    ),
    KnownDataSet(
        name="kermany",
        title="Kermany paediatric chest X-rays, version 2",
        citation="Kermany et al. 2018, Identifying medical diagnoses and treatable diseases by image-based deep "
        "learning. Cell 172",
        terms="CC BY 4.0",
        page="https://data.mendeley.com/datasets/rscbjbr9sj/2",
        layout="chest_xray/{train,test}/{NORMAL,PNEUMONIA}; Kaggle's copy moves 16 images to val",
        folders=("train/NORMAL", "train/PNEUMONIA", "test/NORMAL", "test/PNEUMONIA"),
        counts={"NORMAL": 1583, "PNEUMONIA": 4273},
        patient_rule="From file names: personN with its subtype (bacteria or virus), IM-N, or NORMAL2-IM-N.",
        flaws=(
            "Children only: mixed with adults' images, a class can be told by age.",
            "About 30 images occur more than once. Kaggle's archive holds the whole tree twice.",
        ),
        release=Release(
            names=r"(person\d+_(bacteria|virus)_|(NORMAL2-)?IM-)[\d_-]+\.jpeg",
            format="JPEG",
            min_bytes=1_150_000_000,
            test_counts={"NORMAL": 234, "PNEUMONIA": 390},
        ),
        downloads=(
            Download(
                _MENDELEY.format("rscbjbr9sj", "f12eaf6d-6023-432f-acc9-80c9d7393433"),
                "ChestXRay2017.zip",
                "sha256:13efc055629733dbab07877f8b3c9f81097840dbcdaa326a8542322c2281ce36",
            ),
        ),
        download_bytes=1_235_512_464,
    ),
    KnownDataSet(
        name="radiography-v1",
        title="COVID-19 Radiography Database, first release",
        citation=_CHOWDHURY,
        terms="The authors' terms; cite them (no licence confirmed)",
        page=f"https://www.kaggle.com/datasets/{_RADIOGRAPHY}/versions/1",
        layout="COVID-19 Radiography Database/{COVID-19,NORMAL,Viral Pneumonia}",
        folders=("COVID-19", "NORMAL", "Viral Pneumonia"),
        counts={"COVID-19": 219, "NORMAL": 1341, "Viral Pneumonia": 1345},
        patient_rule=_NO_PATIENTS,
        flaws=(
            "The normal and viral images are Kermany's children, and the COVID images come from elsewhere.",
            "Kaggle may no longer serve this version.",
        ),
        release=Release(names=r"(COVID-19|NORMAL|Viral Pneumonia) ?\(\d+\)\.png", size=(1024, 1024)),
        kaggle=f"{_RADIOGRAPHY}/versions/1",
    ),
    KnownDataSet(
        name="radiography",
        title="COVID-19 Radiography Database, latest release",
        citation=f"{_CHOWDHURY}; Rahman et al. 2021, Computers in Biology and Medicine 132",
        terms="The authors' terms; cite them (no licence confirmed)",
        page=f"https://www.kaggle.com/datasets/{_RADIOGRAPHY}",
        layout="COVID-19_Radiography_Dataset/{COVID,Normal,Lung_Opacity,Viral Pneumonia}/images; masks are passed over",
        folders=("COVID", "Normal"),
        counts={"COVID": 3616, "Normal": 10192, "Lung_Opacity": 6012, "Viral Pneumonia": 1345},
        patient_rule=_NO_PATIENTS,
        flaws=(
            "Each class comes from sources of its own; the viral images and 1,341 normals are Kermany's children.",
            "Some images occur twice.",
        ),
        release=Release(names=r"(COVID|Normal|Lung_Opacity|Viral Pneumonia)-\d+\.png", size=(299, 299)),
        kaggle=_RADIOGRAPHY,
    ),
    KnownDataSet(
        name="qata-cov19",
        title="QaTa-COV19, version 2: the COVID images",
        citation="Degerli et al. 2022, OSegNet: operational segmentation network for COVID-19 detection using chest "
        "X-ray images. IEEE ICIP",
        terms="The authors' terms; cite them (no licence confirmed)",
        page="https://www.kaggle.com/datasets/aysendegerli/qatacov19-dataset",
        layout="QaTa-COV19/QaTa-COV19-v2/{Train Set,Test Set}/Images; Ground-truths are passed over",
        folders=("Train Set/Images", "Test Set/Images"),
        counts={"COVID": 9258},
        patient_rule="From file names that start with sub-S and a number; covid_N names have none.",
        flaws=(
            "Only the COVID images are read, so only sensitivity can be measured. Controls are reported under "
            "Control_Group, but their labels and counts are unconfirmed. To use them, register a manifest.",
            "The test subject sub-S09512 is said to repeat the training image covid_4134.",
        ),
        release=None,
        kaggle="aysendegerli/qatacov19-dataset",
    ),
    _el_shafai("el-shafai-ct", "CT", {"COVID": 5427, "Non-COVID": 2628}),
    _el_shafai("el-shafai-xray", "X-ray", {"COVID": 4044, "Non-COVID": 5500}),
    KnownDataSet(
        name="sars-cov-2-ct",
        title="SARS-CoV-2 CT-scan data set",
        citation="Soares et al. 2020, SARS-CoV-2 CT-scan dataset. medRxiv 2020.04.24.20078584",
        terms="Reported as CC BY-NC-SA 4.0 (unconfirmed)",
        page="https://www.kaggle.com/datasets/plameneduardo/sarscov2-ctscan-dataset",
        layout="COVID, non-COVID",
        folders=("COVID", "non-COVID"),
        counts={"COVID": 1252, "non-COVID": 1230},
        patient_rule=_NO_PATIENTS,
        flaws=(
            "Many slices from each patient and no ids: any split leaks, so use it as an external test set.",
            "The archive is reported to hold 1,229 negatives, one fewer than the authors state.",
        ),
        release=Release(
            names=r"(Non-)?Covid \(\d+\)\.png", format="PNG", other_counts={"COVID": 1252, "non-COVID": 1229}
        ),
        kaggle="plameneduardo/sarscov2-ctscan-dataset",
    ),
    KnownDataSet(
        name="brain-tumor-mri",
        title="Brain Tumor MRI, first release",
        citation="Nickparvar 2021, Brain Tumor MRI Dataset. Kaggle",
        terms="Cite the publisher (no licence confirmed)",
        page=f"https://www.kaggle.com/datasets/{_BRAIN}",
        layout="{Training,Testing}/{glioma,meningioma,notumor,pituitary}",
        folders=("Training/glioma", "Training/notumor", "Testing/glioma", "Testing/notumor"),
        counts={"glioma": 1621, "meningioma": 1645, "notumor": 2000, "pituitary": 1757},
        patient_rule=_NO_PATIENTS,
        flaws=("Most test images have a copy in training, many of them mirrored.",),
        release=Release(
            names=r"T[er]-[a-z]+_\d+\.jpg",
            format="JPEG",
            test_counts={"glioma": 300, "meningioma": 306, "notumor": 405, "pituitary": 300},
        ),
        kaggle=_BRAIN,
    ),
    KnownDataSet(
        name="augmented-xray",
        title="Augmented COVID-19 X-ray Images",
        citation="Alqudah and Qazan 2020, Augmented COVID-19 X-ray Images Dataset. Mendeley Data",
        terms="Cite the authors (no licence confirmed)",
        page="https://data.mendeley.com/datasets/2fxz4px6d8",
        layout="COVID-19, Non-COVID-19",
        folders=("COVID-19", "Non-COVID-19"),
        counts={"COVID-19": 912, "Non-COVID-19": 912},
        patient_rule=_NO_PATIENTS,
        flaws=(
            "Published already augmented: 96 pictures, each flipped, turned and shifted into 19 files.",
            "Four of the 96 are exposures of one patient.",
        ),
        release=Release(names=r"(Non-)?COVID-19 \(\d+\)\.(jpe?g|png)", size=(1024, 1024)),
    ),
    _medmnist(
        "breastmnist",
        "BreastMNIST: breast ultrasound",
        "750601b1f35ba3300ea97c75c52ff8f6",
        "1efe1349898d2b11fc4a",
        {"0": 210, "1": 570},
        "Label 0 is malignant, and 1 is normal or benign: give --positive 0.",
        "Many test images have a near copy in training or validation.",
    ),
    _medmnist(
        "retinamnist",
        "RetinaMNIST: five grades of diabetic retinopathy",
        "bd4c0672f1bba3e3a89f0e4e876791e4",
        "0910f042fe19be36792d",
        {"0": 714, "1": 186, "2": 326, "3": 282, "4": 92},
        "The grades are ordered, but are scored here as five separate classes.",
    ),
)

KNOWN: Mapping[str, KnownDataSet] = {known.name: known for known in _ALL}


def find_known(name: str) -> KnownDataSet:
    one_of("data set", name, KNOWN)
    return KNOWN[name]
