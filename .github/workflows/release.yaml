name: Release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]
permissions:
  contents: read
jobs:
  binary:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: docker/setup-buildx-action@v4
      - name: Build the static binary, and check that it has the tag's version
        run: |
          docker buildx build --target binary --output "dist/${{ matrix.arch }}" .
          test "$("dist/${{ matrix.arch }}/fleet-workgen" --version)" = "fleet-workgen ${GITHUB_REF_NAME#v}"
          tar -czf "fleet-workgen-$GITHUB_REF_NAME-linux-${{ matrix.arch }}.tar.gz" LICENSE -C "dist/${{ matrix.arch }}" fleet-workgen
      - uses: actions/upload-artifact@v7
        with:
          name: linux-${{ matrix.arch }}
          path: "*.tar.gz"
  macos:
    strategy:
      matrix:
        include:
          - {arch: amd64, target: x86_64-apple-darwin}
          - {arch: arm64, target: aarch64-apple-darwin}
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - name: Build the binary, for the commands that people run on their own machines
        run: |
          rustup toolchain install 1.95 --profile minimal --target ${{ matrix.target }}
          cargo +1.95 build --release --locked -p fleet-workgen --target ${{ matrix.target }}
          tar -czf "fleet-workgen-$GITHUB_REF_NAME-darwin-${{ matrix.arch }}.tar.gz" LICENSE -C "target/${{ matrix.target }}/release" fleet-workgen
      - uses: actions/upload-artifact@v7
        with:
          name: darwin-${{ matrix.arch }}
          path: "*.tar.gz"
  publish:
    needs: [binary, macos]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      # The repository variable IMAGE names the image, with its registry.
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with: {path: dist, merge-multiple: true}
      - uses: docker/setup-buildx-action@v4
      - uses: azure/setup-helm@v5
        with: {version: v4.2.0}
      - name: Push one image for both architectures, from those binaries
        env:
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
          USER_NAME: ${{ vars.REGISTRY_USER || github.actor }}
        run: |
          : "${IMAGE:?set the repository variable IMAGE}"
          for arch in amd64 arm64; do
            mkdir -p "binaries/linux_$arch"
            tar -xzf dist/*-linux-"$arch".tar.gz -C "binaries/linux_$arch" fleet-workgen
          done
          docker login "${IMAGE%%/*}" --username "$USER_NAME" --password-stdin <<< "$PASSWORD"
          helm registry login "${IMAGE%%/*}" --username "$USER_NAME" --password-stdin <<< "$PASSWORD"
          docker buildx build --platform linux/amd64,linux/arm64 --build-context built=binaries \
            --build-arg BINARY=prebuilt --tag "$IMAGE:${GITHUB_REF_NAME#v}" --push .
      - name: Package the chart with that image, and publish all
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' charts/fleet-workgen/values.yaml
          helm package charts/fleet-workgen --version "${GITHUB_REF_NAME#v}" --app-version "${GITHUB_REF_NAME#v}" -d dist
          helm push dist/*.tgz "oci://${IMAGE%/*}/charts"
          (cd dist && sha256sum -- *.tar.gz *.tgz > SHA256SUMS)
          case "$GITHUB_REF_NAME" in *-*) prerelease=true ;; *) prerelease=false ;; esac
          gh release create "$GITHUB_REF_NAME" --prerelease="$prerelease" --verify-tag --generate-notes dist/*
