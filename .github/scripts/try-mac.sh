#!/bin/bash
# Runs `torchkiln try-mac` with these arguments for each version in PYTHONS, and shows the reports
# on the run's page. It goes on after a failure.
set -uo pipefail

sdk=$(xcrun --sdk iphonesimulator --show-sdk-version)
[[ $(xcrun simctl list runtimes available) == *"iOS $sdk "* ]] || xcodebuild -downloadPlatform iOS

status=0
for python in ${PYTHONS//,/ }; do
    torchkiln try-mac "python=$python" "$@" || status=1
    cat "build/try-mac/py$python/report.md" >> "$GITHUB_STEP_SUMMARY"
done
exit $status
