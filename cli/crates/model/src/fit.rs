//! How a launch fills the GPU that it ran on.

use crate::occupancy::{self, Demand, Limit};
use crate::work::volume;
use crate::{Launch, SharedMode, Trace};

/// How a launch fits its GPU, in theory.
#[derive(Debug)]
pub struct Fit {
    pub blocks_per_sm: u32,
    pub limited_by: Vec<Limit>,
    /// The share of an SM's warps, from 0 to 1.
    pub occupancy: f64,
    pub waves: Option<f64>,
}

impl Launch {
    /// Blocks of the grid for each SM.
    pub fn grid_per_sm(&self, trace: &Trace) -> Option<f64> {
        let sms = trace.gpus[self.gpu?].limits.sms;
        (sms > 0).then(|| self.blocks() as f64 / f64::from(sms))
    }

    /// There is no fit on an unknown architecture, for clusters, or where shared memory may be oversized.
    pub fn fit(&self, trace: &Trace) -> Option<Fit> {
        if let Some(SharedMode::AllowOversized | SharedMode::PreferOversized) = self.shared_mode {
            return None;
        }
        let gpu = &trace.gpus[self.gpu?].limits;
        let demand = Demand {
            threads: self.threads().try_into().ok()?,
            registers: self.registers?,
            shared_bytes: self.shared()?,
            carveout_percent: self.carveout,
            barriers: trace.kernels[self.kernel].code.barriers,
            virtual_resources: trace.kernels[self.kernel].code.virtual_resources,
            cluster_blocks: self.cluster.map_or(0, volume).try_into().ok()?,
        };
        let found = occupancy::occupancy(gpu, &demand)?;
        Some(Fit {
            waves: found.waves(gpu, self.blocks()),
            blocks_per_sm: found.blocks_per_sm,
            limited_by: found.limited_by,
            occupancy: found.theoretical,
        })
    }

    /// How often the grid fills the GPU. For clusters that takes the GPU's own record.
    pub fn waves(&self, trace: &Trace) -> Option<f64> {
        self.fit(trace).and_then(|fit| fit.waves).or_else(|| {
            let resident = volume(self.cluster?) as f64 * f64::from(self.max_active_clusters?);
            (resident > 0.0).then(|| self.blocks() as f64 / resident)
        })
    }
}
