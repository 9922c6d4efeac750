//! Reads kernel launches from the driver's entry points.

use cupti_sys::driver::{self, LaunchConfig, LaunchParams, MultiLaunch};
use cupti_sys::entry_points::Role;
use launchtrace_format::{Launch, Work};

use super::call::Call;
use crate::c_list;

/// Notes a launch attribute, as given to a launch or read from a graph node.
pub fn apply_attribute(launch: &mut Launch, id: u32, value: &[u32; 16]) {
    match id {
        driver::LAUNCH_COOPERATIVE => launch.cooperative = value[0] != 0,
        driver::LAUNCH_PROGRAMMATIC => launch.programmatic = value[0] != 0,
        driver::LAUNCH_CLUSTER => {
            launch.cluster = (value[0] != 0).then_some([value[0], value[1], value[2]])
        }
        driver::LAUNCH_CARVEOUT => {
            launch.carveout = Some(value[0]).filter(|&percent| percent <= 100)
        }
        _ => {}
    }
}

impl Call<'_> {
    #[inline]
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

    #[inline]
    fn plain_launch(&mut self, params: &LaunchParams, cooperative: bool) {
        let context = self.stream(params.stream).context;
        let launch = Launch {
            kernel: self.kernel(params.function, context, self.data.symbol),
            grid: params.grid,
            block: params.block,
            shared_dynamic: params.shared,
            cooperative,
            ..Launch::default()
        };
        self.submit(Work::Kernel(launch), params.stream);
    }

    #[inline]
    pub fn launch_ex(&mut self) {
        // SAFETY: the first argument is the configuration.
        let Some(config) = (unsafe { self.pointee::<LaunchConfig>(Role::Description) }) else {
            return self.unreadable();
        };
        let context = self.stream(config.stream).context;
        let mut launch = Launch {
            kernel: self.kernel(self.word(Role::Function), context, self.data.symbol),
            grid: config.grid,
            block: config.block,
            shared_dynamic: config.shared,
            ..Launch::default()
        };
        // SAFETY: the driver has just accepted this list.
        for attribute in unsafe { c_list(config.attributes, config.attribute_count as usize) } {
            apply_attribute(&mut launch, attribute.id, &attribute.value);
        }
        self.submit(Work::Kernel(launch), config.stream);
    }
}
