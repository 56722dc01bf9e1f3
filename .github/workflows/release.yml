name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the version in Cargo.toml
        run: |
          version=$(source release/common && echo "$version")
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml has $version"
            exit 1
          fi
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: release/build
      - run: sudo release/check
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: target/dist
          if-no-files-found: error

  # Only this job may write, and it runs none of the project's code or dependencies.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: target/dist
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          options=(--verify-tag --generate-notes --title "snapkeep ${GITHUB_REF_NAME#v}")
          if [[ $GITHUB_REF_NAME == *-* ]]; then
            options+=(--prerelease)
          fi
          gh release create "$GITHUB_REF_NAME" "${options[@]}" target/dist/*
