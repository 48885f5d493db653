# "binary" builds from the source. A release passes "prebuilt", with a build context that has a folder for each platform.
ARG BINARY=binary

FROM --platform=$BUILDPLATFORM rust:1.95-bookworm AS certificates

FROM rust:1.95-bookworm AS build
# A glibc that is linked statically still loads the host's libraries to look up a name, and may crash on them.
RUN apt-get update && apt-get install --yes --no-install-recommends musl-tools \
    && rustup target add "$(uname -m)-unknown-linux-musl"
WORKDIR /src
COPY . .
RUN target="$(uname -m)-unknown-linux-musl" \
    && env "CC_$(uname -m)_unknown_linux_musl=musl-gcc" cargo build --release --locked -p fleet-workgen --target "$target" \
    && strip -o /fleet-workgen "target/$target/release/fleet-workgen"

FROM scratch AS binary
COPY --from=build /fleet-workgen /

FROM scratch AS prebuilt
ARG TARGETARCH
COPY --from=built /linux_$TARGETARCH/fleet-workgen /

FROM $BINARY
# For a hub with a publicly signed certificate. In a pod, the service account's CA is used.
COPY --from=certificates /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
USER 65532:65532
ENTRYPOINT ["/fleet-workgen"]
CMD ["run"]
