fn main() {
    // NVTX closes its injection library, but its tables and our thread still point into it.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
