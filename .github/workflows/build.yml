name: Build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:
  # Builds and releases the calling repository's project. docs/releasing.md has an example.
  workflow_call:
    inputs:
      torchkiln-repository:
        description: The repository of this workflow, as OWNER/NAME
        type: string
        required: true
      torchkiln-ref:
        description: The tag or commit of it to build with, which should be the one in `uses`
        type: string
        required: true
      variants:
        description: The variants to build and release, as a JSON list
        type: string
        default: '["ios-device", "ios-simulator"]'
      python:
        description: The versions of CPython to build for, separated by commas
        type: string
        default: "3.13"
      toolchain:
        description: xcode, on macOS, or llvm, on Debian
        type: string
        default: xcode
      targets:
        description: What to build of each variant. Small builds have no wheels, and need `all`
        type: string
        default: all wheels
      xcframeworks:
        description: Whether the release has xcframeworks
        type: boolean
        default: true

permissions:
  contents: read

concurrency:
  # A calling workflow would wait for itself if it had the same group.
  group: torchkiln-${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

env:
  # One place on Linux and macOS. The launcher and actions/cache both expand the tilde.
  TORCHKILN_HOME: ~/torchkiln
  # A restored cache would otherwise grow with each run, and a repository gets 10 GB in all.
  TORCHKILN_CACHE_SIZE: 3G
  # Inputs are empty unless another repository calls this workflow.
  CALLED: ${{ inputs.torchkiln-repository != '' }}
  PYTHONS: ${{ inputs.python || '3.13,3.14' }}

jobs:
  test:
    if: ${{ !inputs.torchkiln-repository }}
    runs-on: ubuntu-24.04
    container: debian:trixie
    timeout-minutes: 45
    steps:
      - name: Install what a checkout needs
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install the tools and test
        env:
          PYTEST_ADDOPTS: --junitxml=build/reports/pytest.xml
        run: |
          mkdir -p build/reports
          .ci/run 2>&1 | tee build/reports/test.log
      - name: Upload the test reports
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: test-reports
          path: |
            build/reports/
            build/*/build.log
            build/*/summary.json

  build:
    name: ${{ matrix.variant }} (${{ matrix.toolchain }})
    strategy:
      fail-fast: false
      matrix:
        variant: >-
          ${{ fromJSON(inputs.variants
          || '["ios-device", "ios-simulator", "ios-simulator-x86_64", "macos-arm64", "linux-host"]') }}
        toolchain: ${{ fromJSON(inputs.toolchain && format('[{0}]', toJSON(inputs.toolchain)) || '["llvm", "xcode"]') }}
        exclude:
          - { variant: linux-host, toolchain: xcode }
    runs-on: ${{ matrix.toolchain == 'xcode' && 'macos-26' || 'ubuntu-24.04' }}
    # Debian, because its apt serves the pinned sources, LLVM 19 and the emulator's parts.
    container: ${{ matrix.toolchain == 'llvm' && 'debian:trixie' || '' }}
    timeout-minutes: 350
    env:
      VARIANT: ${{ matrix.variant }}
      TOOLCHAIN: ${{ matrix.toolchain }}
      TARGETS: ${{ inputs.targets || 'all wheels' }}
    steps:
      - name: Install what a checkout and a cache need
        if: env.TOOLCHAIN == 'llvm'
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git zstd

      - uses: actions/setup-python@v6
        if: env.TOOLCHAIN == 'xcode'
        with:
          python-version: |
            3.14
            3.13

      - name: Check out the project
        uses: actions/checkout@v6
        with:
          persist-credentials: false

      - name: Check out torchkiln
        uses: actions/checkout@v6
        with:
          repository: ${{ inputs.torchkiln-repository || github.repository }}
          ref: ${{ inputs.torchkiln-ref || github.sha }}
          path: .torchkiln
          persist-credentials: false

      # Debian has one version of Python, and the others come from conda-forge.
      - uses: mamba-org/setup-micromamba@v3
        if: env.TOOLCHAIN == 'llvm' && env.PYTHONS != '3.13'
        with:
          init-shell: none

      - name: Install the compilers, Rust and torchkiln
        run: .torchkiln/.github/scripts/install.sh

      - name: Check the machine
        run: |
          for python in ${PYTHONS//,/ }; do
            torchkiln "variant=$VARIANT" "python=$python" doctor
          done

      - name: Restore the pinned sources
        id: sources
        uses: actions/cache/restore@v5
        with:
          path: ~/torchkiln/store/trees
          key: sources-${{ matrix.toolchain }}-${{ hashFiles('third_party/*.yaml', '.torchkiln/third_party/*.yaml') }}
          restore-keys: sources-${{ matrix.toolchain }}-

      - name: Compute the cache key
        id: key
        env:
          DECLARATIONS: >-
            ${{ hashFiles('third_party/**', 'patches/**', '.torchkiln/third_party/**', '.torchkiln/patches/**') }}
        run: .torchkiln/.github/scripts/cache-keys.sh | tee -a "$GITHUB_OUTPUT"

      - name: Restore the build cache
        id: cache
        uses: actions/cache/restore@v5
        with:
          path: ~/torchkiln/cache
          key: ${{ steps.key.outputs.exact }}
          restore-keys: |
            ${{ steps.key.outputs.same-pins }}
            ${{ steps.key.outputs.same-variant }}

      - name: Build
        id: build
        # Less than the job's limit, which leaves time to save what was compiled.
        timeout-minutes: 220
        run: |
          read -ra targets <<< "$TARGETS"
          for python in ${PYTHONS//,/ }; do
            torchkiln "variant=$VARIANT" "python=$python" "${targets[@]}"
          done

      # Now, since each later run of torchkiln writes its own.
      - name: Upload the build's log
        if: always() && steps.build.outcome != 'skipped'
        uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.variant }}-${{ matrix.toolchain }}-logs
          path: |
            build/${{ matrix.variant }}/build.log
            build/${{ matrix.variant }}/summary.json
            build/${{ matrix.variant }}/timeline.json

      - name: Prune the build cache
        if: always() && steps.cache.outcome == 'success'
        run: |
          torchkiln cache prune
          torchkiln cache stats

      # GitHub never replaces a saved key. Half a build is therefore saved under a longer one,
      # which the next run finds by prefix and then completes under the exact key.
      - name: Save the build cache
        if: always() && steps.cache.outcome == 'success' && steps.cache.outputs.cache-hit != 'true'
        uses: actions/cache/save@v5
        with:
          path: ~/torchkiln/cache
          key: >-
            ${{ steps.key.outputs.exact }}${{ steps.build.outcome != 'success'
            && format('-partial-{0}-{1}', github.run_id, github.run_attempt) || '' }}

      - name: Save the pinned sources
        if: steps.sources.outputs.cache-hit != 'true'
        uses: actions/cache/save@v5
        with:
          path: ~/torchkiln/store/trees
          key: ${{ steps.sources.outputs.cache-primary-key }}

      # In a tar file, because an artifact keeps neither links nor executable bits.
      - name: Pack the results
        run: |
          read -ra targets <<< "$TARGETS"
          for python in ${PYTHONS//,/ }; do
            torchkiln "variant=$VARIANT" "python=$python" "${targets[@]}" cache-export
          done
          (cd dist && tar -cf "$VARIANT.tar" "$VARIANT"*/)

      - name: Upload the results
        uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.variant }}-${{ matrix.toolchain }}
          path: dist/${{ matrix.variant }}.tar
          if-no-files-found: error

      - name: Upload the cache archive
        uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.variant }}-${{ matrix.toolchain }}-cache
          path: dist/*.cache.tar
          if-no-files-found: error
          retention-days: 14

      # ios-device runs under qemu, whose parts the check downloads.
      - name: Run the acceptance suite and the C++ examples
        if: env.CALLED != 'true' && env.TOOLCHAIN == 'llvm'
        timeout-minutes: 120
        run: |
          torchkiln "variant=$VARIANT" check-examples
          if [[ $VARIANT == linux-host || $VARIANT == ios-device ]]; then
            for python in ${PYTHONS//,/ }; do
              torchkiln "variant=$VARIANT" "python=$python" check
            done
          fi

      # The usual simulator cannot run x86-64. The release links the examples for that slice.
      - name: Try this variant on the Mac
        if: ${{ !cancelled() && env.CALLED != 'true' && env.TOOLCHAIN == 'xcode' }}
        timeout-minutes: 120
        run: .github/scripts/try-mac.sh "$VARIANT" --tolerate ios-simulator-x86_64.examples

      - name: Upload the reports of the audit and the checks
        if: always() && steps.build.outcome != 'skipped'
        uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.variant }}-${{ matrix.toolchain }}-reports
          path: |
            build/*/py3.*/audit.json
            build/*/py3.*/packages/*/audit.json
            build/*/py3.*/reports/
            build/try-mac/py3.*/
            build/${{ matrix.variant }}/build.log
            build/${{ matrix.variant }}/summary.json

  # Without every group of patches that a project can leave out.
  plain:
    if: ${{ !inputs.torchkiln-repository }}
    runs-on: ubuntu-24.04
    container: debian:trixie
    timeout-minutes: 350
    env:
      TOOLCHAIN: llvm
    steps:
      - name: Install what a checkout and a cache need
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git zstd
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install the compilers, Rust and torchkiln
        run: .github/scripts/install.sh
      - uses: actions/cache@v5
        with:
          path: |
            ~/torchkiln/store/trees
            ~/torchkiln/cache
          key: plain-${{ hashFiles('third_party/**', 'patches/**', 'variants/**') }}
          restore-keys: plain-
      - name: Build and check the plain port
        run: |
          echo 'leave_out: [optional]' > patches/series.yaml
          torchkiln variant=linux-host all check
      - name: Upload the log and the reports
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: plain-reports
          path: |
            build/linux-host/py3.*/reports/
            build/linux-host/build.log
            build/linux-host/summary.json

  # On every run, so that a tag is not the first to try it.
  release:
    needs: build
    runs-on: ${{ inputs.toolchain == 'llvm' && 'ubuntu-24.04' || 'macos-26' }}
    container: ${{ inputs.toolchain == 'llvm' && 'debian:trixie' || '' }}
    timeout-minutes: 350
    env:
      TOOLCHAIN: ${{ inputs.toolchain || 'xcode' }}
      VARIANTS: >-
        ${{ join(fromJSON(inputs.variants
        || '["ios-device", "ios-simulator", "ios-simulator-x86_64", "macos-arm64"]'), ',') }}
      WHEELS_ONLY: ${{ inputs.torchkiln-repository != '' && !inputs.xcframeworks }}
      RELEASE_URL: >-
        ${{ github.ref_type == 'tag'
        && format('{0}/{1}/releases/download/{2}', github.server_url, github.repository, github.ref_name)
        || '' }}
      # A job cannot commit patches/releases.txt, and pip must see each release as an upgrade.
      REVISION: ${{ github.run_number }}
      TORCHKILN_CACHE_SIZE: 10G
    steps:
      - name: Install what a checkout and a cache need
        if: env.TOOLCHAIN == 'llvm'
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git zstd

      - uses: actions/setup-python@v6
        if: env.TOOLCHAIN == 'xcode'
        with:
          python-version: |
            3.14
            3.13

      - name: Check out the project
        uses: actions/checkout@v6
        with:
          persist-credentials: false

      - name: Check out torchkiln
        uses: actions/checkout@v6
        with:
          repository: ${{ inputs.torchkiln-repository || github.repository }}
          ref: ${{ inputs.torchkiln-ref || github.sha }}
          path: .torchkiln
          persist-credentials: false

      # Debian has one version of Python, and the others come from conda-forge.
      - uses: mamba-org/setup-micromamba@v3
        if: env.TOOLCHAIN == 'llvm' && env.PYTHONS != '3.13'
        with:
          init-shell: none

      - name: Install the compilers, Rust and torchkiln
        run: .torchkiln/.github/scripts/install.sh

      - uses: actions/download-artifact@v7
        with:
          pattern: "*-${{ env.TOOLCHAIN }}-cache"
          merge-multiple: true
          path: archives

      - name: Import each variant's objects
        run: .torchkiln/.github/scripts/import.sh

      - name: Gather the release
        run: |
          IFS=, read -ra variants <<< "$VARIANTS"
          torchkiln release "no_xcframeworks=$WHEELS_ONLY" "release_url=$RELEASE_URL" \
            "revision=$REVISION" "python=$PYTHONS" "${variants[@]}"

      - name: Link the examples against the xcframeworks
        if: env.CALLED != 'true'
        run: torchkiln check-xcframework "slices=$VARIANTS" "release_url=$RELEASE_URL"

      - name: Upload the release
        uses: actions/upload-artifact@v6
        with:
          name: release
          path: dist/release/
          compression-level: 0
          if-no-files-found: error

      - name: Upload the xcframeworks alone
        if: env.CALLED != 'true'
        uses: actions/upload-artifact@v6
        with:
          name: xcframeworks
          path: |
            dist/xcframework/*.zip
            dist/xcframework/*.json
            dist/xcframework/Package.swift
            dist/xcframework/checksums.txt
          if-no-files-found: error

      - name: Upload the logs
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: release-logs
          path: |
            build/*/build.log
            build/*/summary.json

  # The only job that may write to the repository. It builds nothing.
  publish:
    needs: [test, release]
    # A calling repository skips `test`.
    if: >-
      ${{ !cancelled() && github.ref_type == 'tag' && needs.release.result == 'success'
      && (needs.test.result == 'success' || needs.test.result == 'skipped') }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          repository: ${{ inputs.torchkiln-repository || github.repository }}
          ref: ${{ inputs.torchkiln-ref || github.sha }}
          path: .torchkiln
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: release
          path: release
      - name: Publish the files as the tag's release
        working-directory: release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          TAG: ${{ github.ref_name }}
        run: ../.torchkiln/.github/scripts/publish.sh

  # It replaces the repository's whole site, so the repository has to ask for it.
  pages:
    needs: publish
    if: ${{ !cancelled() && needs.publish.result == 'success' && vars.TORCHKILN_PAGES == 'true' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}simple/
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: release
          path: release
      - name: Take the index, which links to the release's assets
        run: mkdir site && mv release/simple site/
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site
      - id: deploy
        uses: actions/deploy-pages@v5

  # What needs several variants, or a feature. Nothing waits for it, so all of it is tried.
  mac:
    needs: build
    if: ${{ !cancelled() && !inputs.torchkiln-repository }}
    name: ${{ matrix.name }} (xcode)
    strategy:
      fail-fast: false
      matrix:
        # GitHub's Macs are virtual, and have no Metal Performance Shaders.
        include:
          - { name: libtorch, steps: doctor sdk swiftpm pod, python: "3.13" }
          - { name: briefcase, steps: briefcase, python: "3.13,3.14" }
          - { name: metal, steps: metal --tolerate metal.run, python: "3.13" }
          - { name: coreml, steps: coreml, python: "3.13" }
          - { name: mps, steps: mps --tolerate mps.run, python: "3.13" }
    runs-on: macos-26
    timeout-minutes: 350
    env:
      TOOLCHAIN: xcode
      PYTHONS: ${{ matrix.python }}
      STEPS: ${{ matrix.steps }}
      TORCHKILN_CACHE_SIZE: 10G
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.14
            3.13
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install the compilers, Rust and torchkiln
        run: .github/scripts/install.sh
      - uses: actions/download-artifact@v7
        with:
          pattern: "*-xcode-cache"
          merge-multiple: true
          path: archives
      - name: Import each variant's objects
        run: .github/scripts/import.sh
      - name: Try these steps on the Mac
        timeout-minutes: 320
        run: |
          read -ra steps <<< "$STEPS"
          .github/scripts/try-mac.sh "${steps[@]}"
      - name: Upload the report and the logs
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.name }}-reports
          path: |
            build/try-mac/py3.*/
            build/try-mac/*/build/*/build.log
            build/try-mac/*/build/*/summary.json
            build/*/build.log
            build/*/summary.json

  compare:
    needs: build
    if: ${{ !cancelled() && !inputs.torchkiln-repository }}
    name: ${{ matrix.check }} (${{ matrix.variant }})
    strategy:
      fail-fast: false
      matrix:
        check: [check-official, check-today, check-regressions]
        variant: [linux-host, ios-device]
        exclude:
          - { check: check-today, variant: ios-device }
    runs-on: ubuntu-24.04
    container: debian:trixie
    timeout-minutes: 350
    env:
      TOOLCHAIN: llvm
      VARIANT: ${{ matrix.variant }}
      CHECK: ${{ matrix.check }}
    steps:
      - name: Install what a checkout and a cache need
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git zstd
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install the compilers, Rust and torchkiln
        run: .github/scripts/install.sh
      - uses: actions/download-artifact@v7
        with:
          name: ${{ matrix.variant }}-llvm-cache
          path: archives
      - name: Import each variant's objects
        run: .github/scripts/import.sh
      # Apart, since check-regressions tests only the optional packages that are built already.
      - name: Build and compare
        run: |
          torchkiln "variant=$VARIANT" all wheels
          torchkiln "variant=$VARIANT" "$CHECK"
      - name: Upload the log and the reports
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.check }}-${{ matrix.variant }}-reports
          path: |
            build/*/py3.*/reports/
            build/*/build.log
            build/*/summary.json
