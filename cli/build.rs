//! Builds the tracer and the preloaded library, so that the binary can carry them.
//!
//! Stable cargo cannot depend on another package's cdylib, so this runs cargo itself, in a target
//! directory of its own.

use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn main() {
    let root = PathBuf::from(variable("CARGO_MANIFEST_DIR")).join("..");
    let inputs = [
        "cupti-sys/src",
        "cupti-sys/Cargo.toml",
        "tracer/src",
        "tracer/build.rs",
        "tracer/Cargo.toml",
        "tracer/format/src",
        "tracer/format/Cargo.toml",
        "tracer/follow",
        "tracer/locate",
        "tracer/preload",
        "Cargo.toml",
        "Cargo.lock",
    ];
    for input in inputs {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }

    let (target, directory) = (
        variable("TARGET"),
        PathBuf::from(variable("OUT_DIR")).join("tracer"),
    );
    assert!(
        ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"].contains(&target.as_str()),
        "launchtrace runs on x86-64 and aarch64 Linux with glibc, not on {target}"
    );
    let mut digest = DefaultHasher::new();
    // Each library has a package and a profile of its own name.
    for name in ["tracer", "preload"] {
        let package = format!("launchtrace-{name}");
        let status = Command::new(variable("CARGO"))
            .current_dir(&root)
            .args(["build", "--locked", "--profile", name])
            .args(["--package", &package, "--target", &target])
            .env("CARGO_TARGET_DIR", &directory)
            .env("CARGO_BUILD_BUILD_DIR", &directory)
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .status()
            .expect("cargo can be run");
        assert!(status.success(), "{package} did not build");

        let library = directory.join(format!("{target}/{name}/liblaunchtrace_{name}.so"));
        digest.write(&fs::read(&library).expect("the library was just built"));
        println!(
            "cargo::rustc-env={}_LIBRARY={}",
            name.to_uppercase(),
            library.display()
        );
    }
    println!("cargo::rustc-env=TRACER_DIGEST={:016x}", digest.finish());
}
