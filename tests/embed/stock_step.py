"""CPython's own packaging step, taken from its testbed's Xcode project and run here."""

import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import torchkiln

_PLUTIL = """
import plistlib
_, _, key, _, value, path = sys.argv
info = plistlib.load(open(path, 'rb'))
with open(path, 'wb') as stream:
    plistlib.dump({**info, key: value}, stream)
"""
_CODESIGN = f"""
sys.path.insert(0, {str(Path(torchkiln.__file__).parents[1])!r})
from pathlib import Path
from torchkiln.apple.codesign import sign_ad_hoc, open_bundle
sign_ad_hoc(open_bundle(Path(sys.argv[-1])))
"""


def run_stock_step(testbed, app, wheels, tools):
    """`app` must have no space in its path, which the step cannot handle."""
    project = (testbed / "iOSTestbed.xcodeproj/project.pbxproj").read_text()
    [quoted] = re.findall(r'shellScript = (".*install_dylib.*");', project)
    script = json.loads(quoted).replace("/usr/bin/codesign", "codesign")
    tools.add("plutil", _PLUTIL)
    tools.add("codesign", _CODESIGN)
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(app / "app_packages")
    (app / "app").mkdir(exist_ok=True)
    shutil.copy(testbed / "iOSTestbed/dylib-Info-template.plist", app)
    settings = {
        "CODESIGNING_FOLDER_PATH": str(app),
        "PRODUCT_BUNDLE_IDENTIFIER": "com.example.demo",
        "EXPANDED_CODE_SIGN_IDENTITY": "-",
    }
    subprocess.run(["bash", "-c", script], env={**os.environ, **settings}, check=True)
