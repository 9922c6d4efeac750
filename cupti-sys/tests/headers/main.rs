//! Holds every hand-written declaration against NVIDIA's headers, for each CUDA from 11.8 on.
//!
//! The headers may not be committed. `tests/setup/install` fetches them, and `tests/run extended` runs this.

mod entry_points;
mod pinned;
mod probe;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use cupti_sys::layout::Layout;
use cupti_sys::{activity, cupti, driver, nvtx, profiler};
use probe::{Headers, Question};

fn layouts() -> impl Iterator<Item = &'static Layout> {
    let modules = [
        activity::LAYOUTS,
        cupti::LAYOUTS,
        driver::LAYOUTS,
        nvtx::LAYOUTS,
        profiler::LAYOUTS,
    ];
    modules.into_iter().flatten()
}

fn constants() -> impl Iterator<Item = (&'static str, u32)> {
    let modules = [
        activity::CONSTANTS,
        cupti::CONSTANTS,
        driver::CONSTANTS,
        nvtx::CONSTANTS,
        profiler::CONSTANTS,
    ];
    modules.into_iter().flatten().copied()
}

type Function = (&'static str, bool, &'static [usize]);

fn cupti_functions() -> impl Iterator<Item = &'static Function> {
    cupti::Cupti::FUNCTIONS
        .iter()
        .chain(cupti::Settings::FUNCTIONS)
        .chain(profiler::Profiler::FUNCTIONS)
}

fn driver_functions() -> impl Iterator<Item = &'static Function> {
    driver::Driver::FUNCTIONS
        .iter()
        .chain(driver::Queries::FUNCTIONS)
        .chain(profiler::Events::FUNCTIONS)
        .chain(cupti_sys::probe::Api::FUNCTIONS)
}

/// The first and last field of a run such as `gridX..gridZ`, which may be one field.
fn ends(fields: &str) -> [&str; 2] {
    fields.split_once("..").unwrap_or((fields, fields)).into()
}

fn questions(headers: &Headers) -> BTreeSet<Question> {
    let mut questions = BTreeSet::new();
    for layout in layouts() {
        for name in pinned::structs_of(layout).map(|name| headers.newest(name)) {
            let fields = layout.fields.iter().flat_map(|field| ends(field.0));
            questions.extend(fields.map(|field| Question::Field(name.clone(), field.into())));
            questions.insert(Question::Size(name));
        }
    }
    let others = [
        "CUPTI_API_VERSION",
        "CUPTI_DRIVER_TRACE_CBID_SIZE",
        "CUPTI_ACTIVITY_KIND_COUNT",
    ];
    let names = constants().map(|constant| constant.0).chain(others);
    questions.extend(names.map(|name| Question::Constant(name.into())));
    let functions = cupti_functions();
    questions.extend(functions.map(|function| Question::Arguments(function.0.into())));

    let described = (headers.callbacks()).filter(|name| entry_points::has_arguments(name));
    let called = driver_functions().map(|function| function.0);
    for function in described.chain(called) {
        let parameters = headers.parameters(function).unwrap_or_default().iter();
        questions.extend(parameters.map(|one| parameter_question(function, &one.name)));
    }
    questions
}

fn parameter_question(function: &str, name: &str) -> Question {
    Question::Field(format!("{function}_params"), name.into())
}

/// One version's answers, and where they differ from the declarations.
struct Comparison {
    headers: Headers,
    answers: BTreeMap<Question, Vec<usize>>,
    faults: Vec<String>,
    absent: BTreeSet<String>,
}

impl Comparison {
    fn expect<T: PartialEq + std::fmt::Debug>(&mut self, what: &str, declared: T, actual: T) {
        if declared != actual {
            let fault = format!("{what}: declared {declared:?}, but the headers say {actual:?}");
            self.faults.push(fault);
        }
    }

    fn constant(&self, name: &str) -> Option<usize> {
        Some(self.answers.get(&Question::Constant(name.into()))?[0])
    }

    /// The offset and size of each argument of a driver function in CUPTI's struct for it.
    fn arguments(&self, function: &str) -> Option<Vec<(usize, usize)>> {
        let parameters = self.headers.parameters(function)?.iter();
        let answers = parameters.map(|one| &self.answers[&parameter_question(function, &one.name)]);
        Some(answers.map(|answer| (answer[0], answer[1])).collect())
    }

    fn check_layout(&mut self, layout: &Layout, c_name: &str) {
        let name = self.headers.newest(c_name);
        let Some(&[size]) = (self.answers.get(&Question::Size(name.clone()))).map(Vec::as_slice)
        else {
            self.absent.insert(c_name.into());
            return;
        };
        let mut whole = true;
        for &(fields, offset, length) in layout.fields {
            let answer = |field: &str| {
                self.answers
                    .get(&Question::Field(name.clone(), field.into()))
            };
            if let [Some(first), Some(last)] = ends(fields).map(answer) {
                let actual = (first[0], last[0] + last[1] - first[0]);
                self.expect(&format!("{name}.{fields}"), (offset, length), actual);
            } else {
                whole = false;
                self.absent.insert(format!("{c_name}.{fields}"));
            }
        }
        if pinned::WHOLE_STRUCTS.contains(&c_name) {
            self.expect(&format!("the size of {name}"), layout.size, size);
        } else if whole && layout.size > size {
            self.faults.push(format!("{name} is read beyond its end"));
        }
    }

    fn check_function(
        &mut self,
        name: &str,
        required: bool,
        declared: &[usize],
        actual: Option<Vec<usize>>,
    ) {
        match actual {
            Some(actual) => self.expect(&format!("the arguments of {name}"), declared, &actual),
            None if required && !pinned::is_for_counters(name) => {
                self.faults.push(format!("{name} is required, and absent"))
            }
            None => drop(self.absent.insert(name.into())),
        }
    }

    fn check_declarations(&mut self) {
        for layout in layouts() {
            pinned::structs_of(layout).for_each(|name| self.check_layout(layout, name));
        }
        for (name, value) in constants() {
            match self.constant(name) {
                Some(actual) => self.expect(name, value as usize, actual),
                None => drop(self.absent.insert(name.into())),
            }
        }
        for &(name, required, declared) in cupti_functions() {
            let actual = self.answers.get(&Question::Arguments(name.into()));
            let actual = actual.map(|numbers| numbers[1..].to_vec());
            self.check_function(name, required, declared, actual);
        }
        for &(name, required, declared) in driver_functions() {
            // A function without arguments has no struct.
            let is_known = self.headers.callbacks().any(|known| known == name);
            let none = (is_known && declared.is_empty()).then(Vec::new);
            let actual = self.arguments(name).or(none);
            let actual = actual.map(|all| all.iter().map(|argument| argument.1).collect());
            self.check_function(name, required, declared, actual);
        }
    }

    /// What the tracer uses because of `cuptiGetVersion` must be there.
    fn check_version_gates(&mut self) {
        let version = self.constant("CUPTI_API_VERSION").unwrap() as u32;
        let gates = [
            (
                activity::BODY_BUFFER_SIZE_SINCE,
                "CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE_DEVICE_GRAPHS",
            ),
            (
                activity::KERNEL_TAIL_SINCE,
                "CUpti_ActivityKernel.maxActiveClusters",
            ),
            (
                cupti::NODE_UPDATED_SINCE,
                "CUPTI_CBID_RESOURCE_GRAPH_NODE_UPDATED",
            ),
        ];
        for (since, name) in gates {
            if version >= since && self.absent.contains(name) {
                self.faults.push(format!("{name} is used, and absent"));
            }
        }
        if version >= cupti::NEWEST_KNOWN {
            let count = |name| self.constant(name).unwrap() as u32;
            let (kinds, callbacks) = (
                count("CUPTI_ACTIVITY_KIND_COUNT"),
                count("CUPTI_DRIVER_TRACE_CBID_SIZE"),
            );
            let first_unknown = (0..).find(|&id| cupti::is_unknown_callback(id, version));
            self.expect("the newest version", cupti::NEWEST_KNOWN, version);
            self.expect("the kinds of record", activity::KNOWN_KINDS, kinds);
            self.expect("the first unknown callback", first_unknown, Some(callbacks));
        }
        if self.constant("CUPTI_DRIVER_TRACE_CBID_SIZE").unwrap() > cupti::DRIVER_CALLBACKS {
            self.faults
                .push("there are more callbacks than DRIVER_CALLBACKS".into());
        }
    }

    fn check_absences(&mut self) {
        let expected = pinned::absent_from(self.headers.version);
        for name in self.absent.symmetric_difference(&expected) {
            let state = if expected.contains(name) {
                "present"
            } else {
                "absent"
            };
            self.faults
                .push(format!("{name} is {state}, against the list in pinned.rs"));
        }
    }
}

fn faults_of(version: &str, root: &Path) -> Vec<String> {
    let include = root.join("target/test-tools/headers").join(version);
    assert!(
        include.is_dir(),
        "no headers of CUDA {version}: run tests/setup/install"
    );
    let headers = Headers::read(version, include);
    let mut comparison = Comparison {
        answers: headers.ask(questions(&headers)),
        headers,
        faults: Vec::new(),
        absent: BTreeSet::new(),
    };
    comparison.check_declarations();
    comparison.check_version_gates();
    entry_points::check(&mut comparison);
    comparison.check_absences();
    comparison.faults
}

#[test]
#[ignore = "needs NVIDIA's headers: `tests/run extended` fetches them and runs this"]
fn declarations_match_the_headers_of_every_version() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let list = std::fs::read_to_string(root.join("tests/setup/headers.txt")).unwrap();
    let versions: Vec<&str> = list
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert_eq!(versions.first(), Some(&"11.8"));

    let mut faults: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    std::thread::scope(|scope| {
        let check = |&version| (version, scope.spawn(move || faults_of(version, root)));
        for (version, thread) in versions.iter().map(check).collect::<Vec<_>>() {
            for fault in thread.join().unwrap() {
                faults.entry(fault).or_default().push(version);
            }
        }
    });
    let lines = faults
        .iter()
        .map(|(fault, versions)| format!("{fault} [{}]\n", versions.join(" ")));
    assert!(faults.is_empty(), "\n{}", lines.collect::<String>());
}
