version := `sed -n 's/^appVersion: //p' charts/fleet-workgen/Chart.yaml`

# List the recipes
default:
    @just --list

# Run every test
test:
    cargo test --workspace

# Run all that CI runs
ci:
    .ci/run

# Show the generator at work on a real API server
demo *args:
    cargo demo {{args}}

# Write crds/ and the chart's copy from the types
crds:
    cargo run --bin fleet-workgen -- crds --output-dir crds
    cp crds/*.yaml charts/fleet-workgen/files/crds/

# Write docs/reference.md from --help and the chart's values
reference:
    WORKGEN_WRITE_REFERENCE=1 cargo test --workspace --test integration the_reference_is_current

# Run the random fault test with many seeds
soak seeds="50" first="1":
    SOAK_SEEDS={{seeds}} SOAK_FIRST_SEED={{first}} cargo test --workspace --test soak -- --nocapture

# Test beside KubeFleet's real agents. Each folder holds hubagent, memberagent and crds/ of that version
conformance v0_3_1 e160c1cd *filter:
    @for folder in {{quote(v0_3_1)}} {{quote(e160c1cd)}}; do for name in hubagent memberagent crds; do \
        test -e "$folder/$name" || { echo "$folder has no $name: see docs/testing.md" >&2; exit 2; }; done; done
    KUBEFLEET_V0_3_1={{quote(absolute_path(v0_3_1))}} KUBEFLEET_E160C1CD={{quote(absolute_path(e160c1cd))}} \
        $(test "$(id -u)" = 0 || echo unshare --map-root-user) \
        cargo test --workspace --test conformance -- --test-threads=3 {{filter}}

# Measure a generator; try `just bench --help`
[positional-arguments]
bench *args:
    cargo run --release --bin workgen-bench -- "$@"

# Build the image and push it
image repository tag=version:
    docker build --tag {{repository}}:{{tag}} .
    docker push {{repository}}:{{tag}}
