"""Downloads come from a server on loopback, which serves small archives in the publishers' layouts."""

import hashlib
import io
import socket
import stat
import threading
import zipfile
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import openpyxl
import pytest

from harness.data import download as downloading
from harness.data.install import add_data, get_data
from harness.data.known import KNOWN
from harness.data.open import DataMissingError, open_dataset
from harness.data.registry import registered
from harness.data.releases import identity
from harness.errors import InputError

KERMANY = {
    "chest_xray/train/NORMAL/IM-0115-0001.jpeg": (30, 20),
    "chest_xray/train/PNEUMONIA/person1_virus_6.jpeg": (34, 22),
    "chest_xray/test/NORMAL/NORMAL2-IM-0007-0001.jpeg": (36, 24),
    "chest_xray/test/PNEUMONIA/person2_bacteria_3.jpeg": (38, 26),
}


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    """A home of its own, and no host but loopback."""
    for variable in ("HARNESS_HOME", "HOME", "KAGGLEHUB_CACHE", "KAGGLE_CONFIG_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "*")
    look_up = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        assert host == "127.0.0.1"
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            name = self.path.rsplit("/", 1)[-1]
            server.requests.append(name)
            content = server.files.get(name, b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Type", "application/json" if content[:1] == b"{" else "application/zip")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def shrink(monkeypatch):
    """Make a known data set expect a few images."""

    def change(name, counts, **release):
        known = KNOWN[name]
        monkeypatch.setitem(KNOWN, name, replace(known, counts=counts, release=replace(known.release, **release)))

    return change


@pytest.fixture
def publish(server, monkeypatch):
    """Serve a known data set's files, in the order of its downloads, and point it at them."""

    def serve(name, contents):
        downloads = []
        for number, (download, content) in enumerate(zip(KNOWN[name].downloads, contents, strict=True)):
            server.files[str(number)] = content
            kind = download.hash and download.hash.split(":")[0]
            checksum = kind and f"{kind}:{hashlib.new(kind, content).hexdigest()}"
            downloads.append(replace(download, url=f"{server.url}/{number}", hash=checksum))
        monkeypatch.setitem(KNOWN, name, replace(KNOWN[name], downloads=tuple(downloads)))

    return serve


@pytest.fixture
def kaggle(server, monkeypatch):
    pytest.importorskip("kagglehub")
    monkeypatch.setattr("kagglesdk.kaggle_http_client.get_endpoint", lambda _: server.url)
    server.files["GetDataset"] = b'{"currentVersionNumber": 5}'
    return server


@pytest.fixture
def kermany(shrink, picture):
    files = {name: picture(name, size, "JPEG") for name, size in KERMANY.items()}
    counts, test_counts = {"NORMAL": 2, "PNEUMONIA": 2}, {"NORMAL": 1, "PNEUMONIA": 1}
    shrink("kermany", counts, test_counts=test_counts, min_bytes=sum(map(len, files.values())))
    return files


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def test_get_verifies_unpacks_and_registers_once(kermany, publish, server):
    publish("kermany", [zipped(kermany | {"__MACOSX/chest_xray/._train": b"x"})])
    said = []
    assert get_data("kermany", said.append) == get_data("kermany")
    dataset = open_dataset("kermany")
    assert (dataset.name, dataset.known, len({s.patient for s in dataset.samples})) == ("kermany", "kermany", 4)
    assert server.requests == ["0"]
    assert "CC BY 4.0" in said[0]


def test_a_download_that_was_edited_is_no_longer_the_release(kermany, publish, picture):
    publish("kermany", [zipped(kermany)])
    get_data("kermany")
    for sample in open_dataset("kermany").samples:
        sample.path.write_bytes(picture(sample.id, (8, 8), "JPEG"))
    assert open_dataset("kermany").known is None
    assert "resized" in get_data("kermany").difference


@pytest.mark.parametrize(("served", "message"), [(b"tampered", "does not match"), (b"", "404")])
def test_a_failed_download_registers_nothing(kermany, publish, server, served, message):
    publish("kermany", [zipped(kermany)])
    server.files["0"] = served
    with pytest.raises(InputError, match=f"(?s){message}.*harness data add kermany"):
        get_data("kermany")
    assert registered() == {}


def test_one_archive_gives_both_el_shafai_sets(shrink, publish, server, picture):
    names = [f"COVID-19 Dataset/{kind}/{label}/1.png" for kind in ("CT", "X-ray") for label in ("COVID", "Non-COVID")]
    archive = zipped({name: picture(name) for name in names})
    for name, folder in (("el-shafai-ct", "CT"), ("el-shafai-xray", "X-ray")):
        shrink(name, {"COVID": 1, "Non-COVID": 1})
        publish(name, [archive])
        assert get_data(name).difference is None  # on the archive's hash alone: the images are tiny and all alike
        assert (open_dataset(name).known, registered()[name].name) == (name, folder)
    assert server.requests == ["0"]
    with pytest.raises(InputError, match="is not el-shafai-ct"):
        add_data("el-shafai-ct", registered()["el-shafai-xray"])


def test_covid_ct_from_its_repository(shrink, publish, picture):
    workbook, table = openpyxl.Workbook(), io.BytesIO()
    for row in [("File name", "Patient ID"), ("a-p23-1.png", "Patient 1 "), (), ("b-p23-2", "Patient 2")]:
        workbook.active.append(row)
    workbook.save(table)
    covid = zipped({f"CT_COVID/{name}": picture(name) for name in ("a-p23-1.png", "b-p23-2.png")})
    others = zipped({"CT_NonCOVID/1%0.jpg": picture("1"), "__MACOSX/._CT_NonCOVID": b"x"})
    lists = [b"a-p23-1.png\n", b"\n", b"b-p23-2.png\n", b"\r\n", b"1%0.jpg\r\n", b"\r\n"]
    publish("covid-ct", [covid, others, table.getvalue(), b",image name,patient id\n0,1%0.jpg,crawled_1\n", *lists])
    get_data("covid-ct")
    samples = open_dataset("covid-ct").samples
    assert sorted((s.id, s.label, s.patient, s.part) for s in samples) == [
        ("CT_COVID/a-p23-1.png", "COVID", "Patient 1", "train"),
        ("CT_COVID/b-p23-2.png", "COVID", "Patient 2", "test"),
        ("CT_NonCOVID/1%0.jpg", "NonCOVID", "crawled_1", "val"),
    ]

    shrink("covid-ct", {"COVID": 2, "NonCOVID": 1}, identity=identity(samples))
    root = registered()["covid-ct"]
    assert open_dataset(root).known == open_dataset(root / "Images-processed").known == "covid-ct"
    (root / "Data-split/COVID/testCT_COVID.txt").rename(root / "Data-split/COVID/valCT_COVID.txt")
    assert (open_dataset("covid-ct").name, open_dataset("covid-ct").known) == ("covid-ct-copy", None)


@pytest.mark.parametrize(
    ("name", "pattern", "size"),
    [
        ("radiography-v1", "COVID-19 Radiography Database/{0}/{0} (1).png", (1024, 1024)),
        ("radiography", "COVID-19_Radiography_Dataset/{0}/images/{0}-1.png", (299, 299)),
        ("sars-cov-2-ct", "{0}/{0} (1).png", None),
    ],
)
def test_sets_from_kaggle(kaggle, shrink, picture, name, pattern, size):
    shrink(name, dict.fromkeys(KNOWN[name].counts, 1))
    files = {pattern.format(label): picture(label, size or (len(label),) * 2) for label in KNOWN[name].counts}
    masks = {file.replace("/images/", "/masks/"): picture("mask") for file in files if "/images/" in file}
    kaggle.files["DownloadDataset"] = zipped(files | masks)
    assert get_data(name).counts == KNOWN[name].counts
    assert open_dataset(name).known == name


def test_kaggle_refusing_is_one_message(kaggle):
    with pytest.raises(InputError, match="Cannot download radiography-v1"):
        get_data("radiography-v1")


def test_qata_gives_its_positives_and_says_so(kaggle, picture):
    names = ["Train Set/Images/covid_1.png", "Train Set/Ground-truths/mask_1.png", "Test Set/Images/sub-S03_ses-1.png"]
    names = [*(f"QaTa-COV19/QaTa-COV19-v2/{name}" for name in names), "QaTa-COV19/Control_Group/Control_Group_I/1.png"]
    kaggle.files["DownloadDataset"] = zipped({name: picture(name) for name in names})
    get_data("qata-cov19")
    dataset = open_dataset("qata-cov19")
    assert {(s.label, s.patient, s.part) for s in dataset.samples} == {
        ("COVID", None, "train"),
        ("COVID", "sub-S03", "test"),
    }
    assert dataset.known is None
    assert "only sensitivity" in dataset.notes[0]


def test_kaggles_kermany_with_its_second_copy_is_the_release(kermany, tree):
    root = tree(kermany | {f"chest_xray/{name}": content for name, content in kermany.items()})
    assert add_data("kermany", root).difference is None
    assert open_dataset(root).known == "kermany"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda name, size: (name, (16, 16), "JPEG"), "resized"),
        (lambda name, size: (name, (40, size[1]), "JPEG"), "resized"),
        (lambda name, size: (name, (size[0] // 2, size[1] // 2), "JPEG"), "take over"),
        (lambda name, size: (name, size, "PNG"), "JPEG files"),
        (lambda name, size: (name.replace("IM-0115", "img"), size, "JPEG"), "no file named like"),
        (lambda name, size: (name.replace("test/NORMAL", "val/NORMAL"), size, "JPEG"), "test part"),
        (lambda name, size: (name.replace("train/NORMAL", "train/PNEUMONIA"), size, "JPEG"), "it has 1 NORMAL"),
    ],
)
def test_a_look_alike_is_registered_but_is_not_the_release(kermany, tree, picture, change, reason):
    changed = [change(name, size) for name, size in KERMANY.items()]
    root = tree({name: picture(name, size, kind) for name, size, kind in changed})
    assert reason in add_data("kermany", root).difference
    for dataset in (open_dataset("kermany"), open_dataset(root)):
        assert dataset.known is None
        assert dataset.name != "kermany"
        assert "does not count as a paper's data" in dataset.notes[-1]


def test_a_manifest_is_never_the_release(kermany, tree):
    rows = [f"{name},{name.split('/')[2]},{name.split('/')[1]}" for name in kermany]
    root = tree(kermany | {"kermany.csv": "\n".join(["path,label,split", *rows]).encode()})
    assert "manifest" in add_data("kermany", root / "kermany.csv").difference
    assert open_dataset(root / "kermany.csv").name == "kermany-copy"


def test_add_takes_a_zip_and_refuses_other_data(kermany, tree):
    root = tree({"x.zip": zipped(kermany)})
    assert add_data("kermany", root / "x.zip").difference is None
    with pytest.raises(InputError, match="no copy of covid-ct"):
        add_data("covid-ct", root / "x.zip")
    assert list(registered()) == ["kermany"]


def test_a_copy_that_has_moved(kermany, tree):
    root = tree(kermany)
    add_data("kermany", root)
    root.rename(root.with_name("moved"))
    with pytest.raises(DataMissingError, match="no longer at"):
        open_dataset("kermany")


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize(
    "name", ["../out.png", "a/../../out.png", "..\\out.png", "{}/out.png", "C:\\out.png", link("a")]
)
def test_an_archive_cannot_write_outside_its_folder(tmp_path, name):
    name = name.format(tmp_path) if isinstance(name, str) else name
    (tmp_path / "a.zip").write_bytes(zipped({"fine.png": b"x", name: b"x"}))
    with pytest.raises(InputError, match="outside its folder"):
        downloading.unpack(tmp_path / "a.zip", tmp_path / "folder")
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


def test_an_archive_past_the_limit_or_cut_short_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(downloading, "MAX_UNPACKED_BYTES", 99_999)
    content = zipped({"zeros": bytes(100_000)})
    for data, message in ((content, "The limits are 99,999 bytes"), (content[:-30], "Cannot unpack")):
        (tmp_path / "a.zip").write_bytes(data)
        with pytest.raises(InputError, match=message):
            add_data("kermany", tmp_path / "a.zip")
    assert not list(tmp_path.rglob("zeros"))


def test_the_commands(cli, tree):
    added = cli("data", "add", "sars-cov-2-ct", tree(["COVID/1.png", "non-COVID/1.png"]))
    assert added.returncode == 0
    assert "does not count as a paper's data" in added.stdout
    listed = cli("data", "list").stdout
    assert all(f"{name}: " in listed for name in KNOWN)
    assert "1 COVID + 1 non-COVID" in " ".join(listed.split())
    assert "Soares" in cli("data", "list", "sars-cov-2-ct").stdout


def test_real_covid_ct_is_the_release(real_data):
    dataset = open_dataset(real_data / "covid-ct")
    assert dataset.known == "covid-ct"
    assert dataset.notes == ("COVID-CT-MetaInfo.xlsx gives 83 image names without an extension; all were matched.",)
    assert Counter(label for label, _ in {(s.label, s.patient) for s in dataset.samples}) == {
        "COVID": 213,
        "NonCOVID": 171,
    }
    assert Counter(s.part for s in dataset.samples) == {"train": 425, "val": 118, "test": 203}


@pytest.mark.parametrize(
    ("name", "images"),
    [("kermany-224px", 5840), ("radiography-v1-lookalike.csv", 2905), ("sars-cov-2-ct-sample", 600)],
)
def test_real_copies_are_not_releases(real_data, name, images):
    dataset = open_dataset(real_data / name)
    assert (dataset.known, len(dataset.samples)) == (None, images)


@pytest.mark.parametrize("name", ["breastmnist", "retinamnist"])
def test_a_published_npz_is_the_release(real_data, name):
    added = add_data(name, real_data / "medmnist")
    assert (added.difference, open_dataset(name).known) == (None, name)


def test_a_data_set_without_an_address_says_where_to_fetch_it():
    with pytest.raises(InputError, match=r"data\.mendeley\.com"):
        get_data("augmented-xray")
