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

# Run the random fault test with many seeds
soak seeds="50" first="1":
    SOAK_SEEDS={{seeds}} SOAK_FIRST_SEED={{first}} cargo test --workspace --test soak -- --nocapture

# Measure a generator; try `just bench --help`
[positional-arguments]
bench *args:
    cargo run --release --bin workgen-bench -- "$@"

# Build the image and push it
image repository tag=version:
    docker build --tag {{repository}}:{{tag}} .
    docker push {{repository}}:{{tag}}
