name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      - name: Check that the tag is the version
        run: |
          version=$(python -c 'import watchdog; print(watchdog.__version__)')
          [ "$GITHUB_REF_NAME" = "v$version" ] || { echo "The tag must be v$version." >&2; exit 1; }
          echo "VERSION=$version" >>"$GITHUB_ENV"
      - run: make lint test
      - name: Build the wheel
        run: .venv/bin/python -m build
      - name: Build the image
        run: |
          docker build --tag "vllm-watchdog:$VERSION" .
          docker save "vllm-watchdog:$VERSION" | gzip >"dist/vllm-watchdog-image-$VERSION.tar.gz"
      - name: Build the chart
        run: helm package deploy/helm/vllm-watchdog --destination dist
      - uses: actions/upload-artifact@v5
        with:
          name: vllm-watchdog-${{ github.ref_name }}
          path: dist/
