//! Drives CUPTI's range profiler around one launch, and says why when it cannot.
//!
//! The range is the user's kind, with the user's kind of replay, so CUPTI itself neither waits for
//! a kernel nor runs it again. With automatic ranges it waits without a bound, and a graph launch
//! returns success and runs nothing.

use std::ffi::{CString, c_char};
use std::path::{Path, PathBuf};

use cupti_sys::Handle;
use cupti_sys::profiler::{self, *};

/// A call that CUPTI refused.
#[derive(Clone, Copy)]
pub struct Refused {
    pub step: &'static str,
    pub result: u32,
}

/// Calls one of the profiler's functions with the given fields, and gives the struct back.
macro_rules! call {
    ($api:expr, $function:ident, $kind:ident { $($field:ident $(: $value:expr)?),* }) => {{
        let mut parameters = $kind { $($field $(: $value)?,)* ..$kind::sized() };
        // SAFETY: the struct has its size, and each pointer in it is to something that lives
        // as long as CUPTI uses it and has the length that is given beside it.
        match unsafe { ($api.$function)(&mut parameters) } {
            0 => Ok(parameters),
            result => Err(Refused { step: stringify!($function), result }),
        }
    }};
}

pub struct Api(Profiler);

/// Metrics that one kind of chip can collect in one pass.
pub struct Plan {
    host: Handle,
    config: Vec<u8>,
    pub metrics: Vec<CString>,
}

pub enum Unplanned {
    UnknownMetric,
    Passes(usize),
    Refused(Refused),
}

impl From<Refused> for Unplanned {
    fn from(refused: Refused) -> Self {
        Unplanned::Refused(refused)
    }
}

/// A chip, and which of its counters a context may use.
pub struct Chip {
    name: *const c_char,
    availability: Vec<u8>,
}

/// The profiler, switched on for one context.
pub struct Session {
    pub context: Handle,
    profiler: Handle,
    /// CUPTI writes the counters here, until the session ends.
    data: Vec<u8>,
}

fn pointers(names: &[CString]) -> Vec<*const c_char> {
    names.iter().map(|name| name.as_ptr()).collect()
}

impl Api {
    /// The error says what is missing, and how to get it.
    pub fn load(cupti: &Path) -> Result<Self, String> {
        // SAFETY: this library is already loaded as CUPTI.
        let api = unsafe { Profiler::load(cupti) }.map_err(|_| {
            format!("{cupti:?} is older than CUDA 12.6 Update 2; choose a newer one with --cupti")
        })?;
        let real = cupti.canonicalize().unwrap_or_default();
        for name in profiler::HELPERS {
            let places = [
                cupti.with_file_name(name),
                real.with_file_name(name),
                name.into(),
            ];
            // SAFETY: the file is the helper by its name.
            let loads = |path: &PathBuf| unsafe { load_helper(path) }.is_ok();
            if !places.iter().any(loads) {
                return Err(format!(
                    "{name} is not beside {cupti:?}; choose a whole CUPTI package with --cupti"
                ));
            }
        }
        Ok(Api(api))
    }

    pub fn chip(&self, context: Handle, device: u32) -> Result<Chip, Refused> {
        call!(self.0, initialize, Initialize {})?;
        let name = call!(
            self.0,
            chip_name,
            ChipName {
                device: device as usize
            }
        )?
        .name;
        let image_size = call!(self.0, availability, Availability { context })?.image_size;
        let mut availability = vec![0; image_size];
        let image = availability.as_mut_ptr();
        call!(
            self.0,
            availability,
            Availability {
                context,
                image_size,
                image
            }
        )?;
        Ok(Chip { name, availability })
    }

    pub fn plan(&self, chip: &Chip, metrics: Vec<CString>) -> Result<Plan, Unplanned> {
        let (availability, chip) = (chip.availability.as_ptr(), chip.name);
        let host = call!(
            self.0,
            new_host,
            NewHost {
                kind: RANGE_PROFILER,
                chip,
                availability
            }
        )?
        .host;
        match self.configure_host(host, &metrics) {
            Ok(config) => Ok(Plan {
                host,
                config,
                metrics,
            }),
            Err(why) => {
                let _ = call!(self.0, drop_host, DropHost { host });
                Err(why)
            }
        }
    }

    fn configure_host(&self, host: Handle, metrics: &[CString]) -> Result<Vec<u8>, Unplanned> {
        let names = pointers(metrics);
        call!(
            self.0,
            add_metrics,
            AddMetrics {
                host,
                names: names.as_ptr(),
                count: names.len()
            }
        )
        .map_err(|_| Unplanned::UnknownMetric)?;
        let config_size = call!(self.0, config_size, ConfigSize { host })?.config_size;
        let mut image = vec![0; config_size];
        let config = image.as_mut_ptr();
        call!(
            self.0,
            config,
            Config {
                host,
                config_size,
                config
            }
        )?;
        match call!(
            self.0,
            passes,
            Passes {
                config_size,
                config
            }
        )?
        .passes
        {
            0 | 1 => Ok(image),
            passes => Err(Unplanned::Passes(passes)),
        }
    }

    pub fn discard(&self, plan: Plan) {
        let _ = call!(self.0, drop_host, DropHost { host: plan.host });
    }

    pub fn enable(&self, context: Handle) -> Result<Session, Refused> {
        let profiler = call!(self.0, enable, Enable { context })?.profiler;
        Ok(Session {
            context,
            profiler,
            data: Vec::new(),
        })
    }

    pub fn disable(&self, session: Session) {
        let _ = call!(
            self.0,
            disable,
            Command {
                profiler: session.profiler
            }
        );
    }

    /// Opens a range. The context must be idle, since CUPTI waits for it.
    pub fn begin(&self, plan: &Plan, session: &mut Session) -> Result<(), Refused> {
        let (profiler, metrics) = (session.profiler, pointers(&plan.metrics));
        let (names, count) = (metrics.as_ptr(), metrics.len());
        let data_size = call!(
            self.0,
            data_size,
            DataSize {
                profiler,
                names,
                count,
                ranges: 1,
                tree_nodes: 1
            }
        )?
        .data_size;
        session.data.resize(data_size, 0);
        let data = session.data.as_mut_ptr();
        call!(
            self.0,
            clear_data,
            ClearData {
                profiler,
                data_size,
                data
            }
        )?;
        call!(
            self.0,
            configure,
            Configure {
                profiler,
                config_size: plan.config.len(),
                config: plan.config.as_ptr(),
                data_size,
                data,
                range: USER_RANGE,
                replay: USER_REPLAY,
                ranges: 1,
                levels: 1,
                first_level: 1,
                level: 1
            }
        )?;
        call!(self.0, start, Command { profiler })?;
        call!(
            self.0,
            push,
            Push {
                profiler,
                name: c"launch".as_ptr()
            }
        )
        .map(drop)
    }

    /// Closes the range, and gives the value of each of the plan's metrics. The context must be idle.
    pub fn end(&self, plan: &Plan, session: &Session) -> Result<Vec<f64>, Refused> {
        let profiler = session.profiler;
        let popped = call!(self.0, pop, Command { profiler });
        let stopped = call!(self.0, stop, Stop { profiler });
        popped
            .and(stopped)
            .and_then(|_| call!(self.0, decode, Decode { profiler }))?;
        let (names, mut values) = (pointers(&plan.metrics), vec![0.0; plan.metrics.len()]);
        call!(
            self.0,
            evaluate,
            Evaluate {
                host: plan.host,
                data: session.data.as_ptr(),
                data_size: session.data.len(),
                names: names.as_ptr(),
                count: names.len(),
                values: values.as_mut_ptr()
            }
        )?;
        Ok(values)
    }
}
