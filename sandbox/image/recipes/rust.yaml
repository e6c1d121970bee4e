# Rust, with the crates rand, regex and md5 already compiled.
from: base
apt:
  - rustc
  - cargo
  - mold
  - librust-md5-dev
  - librust-rand-dev
  - librust-regex-dev
files:
  # With `cargo --config` and this file, a project finds Debian's crates and needs no network.
  /opt/rust/offline.toml: |
    [source.crates-io]
    replace-with = "debian"

    [source.debian]
    directory = "/usr/share/cargo/registry"
run:
  - |
    cargo new --quiet --lib --vcs=none /tmp/crates && cd /tmp/crates
    printf '%s = "*"\n' md5 rand regex >>Cargo.toml
    CARGO_PROFILE_RELEASE_OPT_LEVEL=2 cargo --config /opt/rust/offline.toml build --quiet --release
    mkdir /opt/rust/crates
    cp target/release/deps/*.rlib target/release/deps/*.so /opt/rust/crates
    rm /opt/rust/crates/libcrates-*
    for crate in md5 rand regex; do
      echo "--extern=$crate=$(echo /opt/rust/crates/lib$crate-*.rlib)"
    done >/opt/rust/crates/options
    echo -Ldependency=/opt/rust/crates >>/opt/rust/crates/options
