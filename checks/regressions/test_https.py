"""Downloads in a Python that has no certificate authorities, as an embedded one has none.

The source is beeware/Python-Apple-support#119. tests/test_real_https.py runs this without a build.
"""

import hashlib
import ssl
import sys
import urllib.request
from types import SimpleNamespace
from urllib.error import URLError

import pytest
import torch.hub
from https_server import BODY, Party, serving

RIGHT, WRONG = Party("right", 1279, 2203), Party("wrong", 607, 2281)


@pytest.fixture(scope="module")
def authorities(tmp_path_factory):
    """Each is alone in a folder, under the name by which OpenSSL looks for it there."""
    files = {}
    for party in (RIGHT, WRONG):
        number = int.from_bytes(hashlib.sha1(party.name[2:]).digest()[:4], "little")
        files[party] = tmp_path_factory.mktemp("authority") / f"{number:08x}.0"
        files[party].write_text(party.certify(party))
    return files


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with serving(RIGHT, tmp_path_factory.mktemp("server")) as address:
        yield address


@pytest.fixture(autouse=True)
def _embedded(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "absent"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(urllib.request, "_opener", None)


@pytest.fixture
def certifi_has(authorities, monkeypatch):
    def choose(party):
        module = SimpleNamespace(where=lambda: str(authorities[party]))
        monkeypatch.setitem(sys.modules, "certifi", module)

    return choose


@pytest.fixture
def download(tmp_path):
    def get(url):
        torch.hub.download_url_to_file(url, str(tmp_path / "file"), progress=False)
        return (tmp_path / "file").read_bytes()

    return get


def refused(reason="unable to get local issuer"):
    return pytest.raises(URLError, match=f"CERTIFICATE_VERIFY_FAILED.*{reason}")


def test_certifi_verifies_what_plain_urllib_cannot(url, certifi_has, download):
    certifi_has(RIGHT)
    with refused():
        urllib.request.urlopen(url)
    assert download(url) == BODY


def test_an_unknown_authority_is_refused(url, certifi_has, download):
    certifi_has(WRONG)
    with refused():
        download(url)


def test_another_hosts_certificate_is_refused(url, certifi_has, download):
    certifi_has(RIGHT)
    with refused("Hostname mismatch"):
        download(url.replace("127.0.0.1", "localhost"))


@pytest.mark.parametrize("kind", ["cafile", "capath"])
@pytest.mark.parametrize("way", ["environment", "opener", "default context"])
def test_chosen_authorities_are_the_only_ones(
    url, authorities, certifi_has, download, monkeypatch, way, kind
):
    def trust(party):
        path = str(authorities[party] if kind == "cafile" else authorities[party].parent)
        context = ssl.create_default_context(**{kind: path})
        urllib.request.install_opener(None)
        if way == "environment":
            monkeypatch.setenv("SSL_CERT_FILE" if kind == "cafile" else "SSL_CERT_DIR", path)
        elif way == "opener":
            handler = urllib.request.HTTPSHandler(context=context)
            urllib.request.install_opener(urllib.request.build_opener(handler))
        else:
            monkeypatch.setattr(ssl, "_create_default_https_context", lambda: context)

    certifi_has(RIGHT)
    trust(WRONG)
    with refused():
        download(url)
    certifi_has(WRONG)
    trust(RIGHT)
    assert download(url) == BODY


def test_the_apps_opener_is_kept(url, certifi_has, download):
    seen = []

    class Watcher(urllib.request.BaseHandler):
        def https_request(self, request):
            seen.append(request.full_url)
            return request

    certifi_has(RIGHT)
    urllib.request.install_opener(urllib.request.build_opener(Watcher))
    assert (download(url), seen) == (BODY, [url])


def test_without_certifi_only_https_fails(url, download, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "certifi", None)
    (tmp_path / "local").write_bytes(BODY)
    assert download((tmp_path / "local").as_uri()) == BODY
    with refused():
        download(url)


def test_the_installed_certifi_is_read(url, download):
    with refused():
        download(url)
    (handler,) = urllib.request._opener.handle_open["https"][-1:]
    assert handler._context.cert_store_stats()["x509_ca"] > 50


def test_torchvision_verifies_a_dataset(url, certifi_has, tmp_path):
    utils = pytest.importorskip("torchvision.datasets.utils")
    certifi_has(RIGHT)
    utils.download_url(url, tmp_path)
    assert (tmp_path / "file").read_bytes() == BODY


def test_torchvision_does_not_try_again_over_http(url, certifi_has, tmp_path, monkeypatch):
    utils = pytest.importorskip("torchvision.datasets.utils")
    monkeypatch.setattr(utils, "_get_redirect_url", lambda url, max_hops: url)
    certifi_has(WRONG)
    with refused():
        utils.download_url(url, tmp_path)
