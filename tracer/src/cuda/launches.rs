//! Reads kernel launches from the driver's entry points.

use std::sync::atomic::Ordering;

use cupti_sys::Handle;
use cupti_sys::driver::{self, LaunchConfig, LaunchParams, MultiLaunch};
use cupti_sys::entry_points::{Action, Role};
use launchtrace_format::{Launch, SharedMode, Work};

use super::ask_optional;
use super::call::Call;
use crate::place::{Key, Sighting, mix, size_class};
use crate::{c_list, lock};

/// Notes a launch attribute, as given to a launch or read from a graph node.
pub fn apply_attribute(launch: &mut Launch, id: u32, value: &[u32; 16]) {
    let extent = || (value[0] != 0).then_some([value[0], value[1], value[2]]);
    match id {
        driver::LAUNCH_COOPERATIVE => launch.cooperative = value[0] != 0,
        driver::LAUNCH_PROGRAMMATIC => launch.programmatic = value[0] != 0,
        driver::LAUNCH_CLUSTER => launch.cluster = extent(),
        driver::LAUNCH_PREFERRED_CLUSTER => launch.preferred_cluster = extent(),
        driver::LAUNCH_SHARED_MODE => {
            launch.shared_mode = match value[0] {
                driver::SHARED_PORTABLE => SharedMode::Portable,
                driver::SHARED_NON_PORTABLE => SharedMode::NonPortable,
                driver::SHARED_ALLOW_OVERSIZED => SharedMode::AllowOversized,
                driver::SHARED_PREFER_OVERSIZED => SharedMode::PreferOversized,
                _ => SharedMode::Default,
            }
        }
        driver::LAUNCH_CARVEOUT => {
            launch.carveout = Some(value[0]).filter(|&percent| percent <= 100)
        }
        _ => {}
    }
}

/// The classes of a launch's grid and of its dynamic shared memory, in one number.
#[inline]
pub fn size_classes(grid: [u32; 3], shared: u32) -> u32 {
    let blocks = grid.map(u64::from).into_iter().fold(1, u64::wrapping_mul);
    size_class(blocks) << 16 | size_class(shared.into())
}

impl Call<'_> {
    /// What a call that launches one kernel was given. It can be read before the driver has.
    #[inline(always)]
    pub fn launch_params(&self) -> Option<LaunchParams> {
        // SAFETY: the action says what the parameters are.
        unsafe {
            match self.entry.action {
                Action::Launch { .. } => Some(*self.data.params.cast::<LaunchParams>()),
                Action::LaunchEx => self
                    .pointee(Role::Description)
                    .map(|config: &LaunchConfig| LaunchParams {
                        function: self.word(Role::Function),
                        grid: config.grid,
                        block: config.block,
                        shared: config.shared,
                        stream: config.stream,
                    }),
                _ => None,
            }
        }
    }

    /// Notes the kernel or graph that this call is about to run, if any, in the thread's place.
    #[inline(always)]
    pub fn sight_launch(&mut self) -> Option<Sighting> {
        let (mut identity, sizes, stream) = if matches!(self.entry.action, Action::GraphLaunch) {
            let hash = lock(&self.cuda.execs)
                .get(&self.word(Role::Exec))
                .map_or(0, |exec| exec.hash);
            (hash, 0, self.stream_argument())
        } else {
            let launch = self.launch_params()?;
            let [x, y, z] = launch.block.map(u64::from);
            let identity = mix(launch.function as u64, x | y << 11 | z << 22);
            (
                identity,
                size_classes(launch.grid, launch.shared),
                launch.stream,
            )
        };
        if self.is_captured(stream) {
            return None;
        }
        // A further walk of the stack is little beside what counters cost.
        let mut sizes = u64::from(sizes);
        if self.cuda.counters.is_some() {
            identity = mix(identity, self.thread.stack());
            // A call on a new stream is in a new phase.
            sizes |= u64::from(self.stream(stream).id) << 32;
        }
        Some(self.thread.place.launch(Key {
            exact: mix(identity, sizes),
            coarse: identity,
        }))
    }

    /// Asking about the legacy stream, which is never captured, could break another's capture.
    #[inline]
    pub fn is_captured(&self, stream: Handle) -> bool {
        if self.cuda.open_captures.load(Ordering::Relaxed) == 0 {
            return false;
        }
        let stream = self.explicit_stream(stream);
        stream != driver::STREAM_LEGACY
            // SAFETY: the program is about to give the driver the same stream.
            && unsafe { ask_optional!(self.cuda.queries.is_capturing, |status| (stream, status)) } != Some(0)
    }

    #[inline]
    pub fn count_captures(&self, result: u32) {
        let open = &self.cuda.open_captures;
        match (self.entry.action, result) {
            (Action::BeginCapture | Action::BeginRecapture, 0) => {
                open.fetch_add(1, Ordering::SeqCst);
            }
            (
                Action::EndCapture,
                0 | driver::ERROR_CAPTURE_BROKEN | driver::ERROR_CAPTURE_UNJOINED,
            ) => {
                let _ = open.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |open| {
                    open.checked_sub(1)
                });
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub fn launch(&mut self, cooperative: bool) {
        // SAFETY: the parameters of both entry points that lead here start this way.
        let params = unsafe { &*self.data.params.cast::<LaunchParams>() };
        self.plain_launch(params, cooperative);
    }

    pub fn launch_multi_device(&mut self) {
        // SAFETY: the arguments are a list of launches and its length.
        let launches = unsafe {
            c_list(
                self.word(Role::Description) as *const MultiLaunch,
                self.half_word(Role::Count) as usize,
            )
        };
        launches
            .iter()
            .for_each(|one| self.plain_launch(&one.launch, true));
    }

    #[inline(always)]
    fn plain_launch(&mut self, params: &LaunchParams, cooperative: bool) {
        let stream = self.stream(params.stream);
        let launch = Launch {
            kernel: self.kernel(params.function, stream.context, self.data.symbol),
            grid: params.grid,
            block: params.block,
            shared_dynamic: params.shared,
            cooperative,
            ..Launch::default()
        };
        self.submit_to(Work::Kernel(launch), params.stream, stream.id);
    }

    #[inline(never)]
    pub fn launch_ex(&mut self) {
        // SAFETY: the first argument is the configuration.
        let Some(config) = (unsafe { self.pointee::<LaunchConfig>(Role::Description) }) else {
            return self.unreadable();
        };
        let stream = self.stream(config.stream);
        let mut launch = Launch {
            kernel: self.kernel(self.word(Role::Function), stream.context, self.data.symbol),
            grid: config.grid,
            block: config.block,
            shared_dynamic: config.shared,
            ..Launch::default()
        };
        // SAFETY: the driver has just accepted this list.
        for attribute in unsafe { c_list(config.attributes, config.attribute_count as usize) } {
            apply_attribute(&mut launch, attribute.id, &attribute.value);
        }
        self.submit_to(Work::Kernel(launch), config.stream, stream.id);
    }
}
