//! Which metrics are collected, and the figures that are made of them.

use std::ffi::{CStr, CString};

use launchtrace_format::{Counters, settings};

use super::choice::lines_of;
use super::meter::{Failure, Site, explain};
use super::profiler::{Api, Chip, Plan, Unplanned};

/// What every measurement collects, before the user's metrics.
pub const OURS: [&CStr; 8] = [
    c"sm__warps_active.avg.pct_of_peak_sustained_active",
    c"sm__cycles_active.avg",
    c"sm__cycles_active.max",
    c"sm__cycles_elapsed.avg",
    c"gr__cycles_active.max",
    c"gr__cycles_elapsed.max",
    c"gpu__time_duration.sum",
    c"smsp__inst_executed.sum",
];

/// This comes next, except on an integrated GPU, which has no such metric.
const DRAM: &CStr = c"dram__bytes.sum";

/// The metrics that the user named.
pub fn further(plan: &Plan) -> &[CString] {
    &plan.metrics[OURS.len() + usize::from(has_dram(plan))..]
}

fn has_dram(plan: &Plan) -> bool {
    plan.metrics
        .get(OURS.len())
        .is_some_and(|metric| **metric == *DRAM)
}

/// The range also holds the idle time before and after the launch, so the launch's own length has
/// to be worked out. The GPU's front end is busy for longer than the launch, and the busiest SM for
/// less long. Halfway between them is the length that Nsight Compute gives a kernel. A graph has
/// gaps that no SM sees, so its length is the front end's.
pub fn counters(plan: &Plan, values: &[f64], device: u32, is_graph: bool) -> Option<Counters> {
    let (ours, further) = values.split_first_chunk::<{ OURS.len() }>()?;
    let (dram, further) = further.split_at_checked(has_dram(plan).into())?;
    let dram_bytes = dram.first().copied().unwrap_or(0.0);
    let [
        warps,
        average_sm,
        busiest_sm,
        cycles,
        front_end,
        front_end_cycles,
        range_ns,
        instructions,
    ] = *ours;
    let front_end = cycles * front_end / front_end_cycles;
    let length = if is_graph {
        front_end
    } else {
        front_end.midpoint(busiest_sm)
    }
    .max(busiest_sm);
    let millionths =
        |share: f64| (share.clamp(0.0, 1.0) * f64::from(Counters::WHOLE)).round() as u32;
    (length.is_finite() && dram_bytes.is_finite()).then(|| Counters {
        device,
        occupancy: millionths(warps / 100.0),
        sm_active: millionths(average_sm / length),
        dram_bytes: dram_bytes as u64,
        duration: (range_ns * length / cycles) as u64,
        instructions: instructions.is_finite().then_some(instructions as u64),
        imbalance: (busiest_sm / average_sm * f64::from(Counters::WHOLE)).round() as u32,
        lacks_dram: dram.is_empty(),
        further: further.iter().map(|value| value.to_bits()).collect(),
    })
}

/// A plan for our metrics, and for those of the user's that fit in the same pass.
pub fn plan(api: &Api, site: &Site<'_>, chip: &Chip) -> Result<Plan, Failure> {
    let named = lines_of(settings::COUNTER_METRICS)
        .into_iter()
        .filter_map(|name| CString::new(name).ok());
    let ours = Vec::from_iter(OURS.into_iter().chain([DRAM]).map(CString::from));
    let named = Vec::from_iter(named);
    if !named.is_empty()
        && let Ok(plan) = api.plan(chip, [&ours[..], &named].concat())
    {
        return Ok(plan);
    }
    let plan = match api.plan(chip, ours.clone()) {
        Err(Unplanned::UnknownMetric) => api.plan(chip, ours[..OURS.len()].to_vec()),
        plan => plan,
    };
    let mut plan = plan.map_err(|why| match why {
        Unplanned::Refused(refused) => explain(site, refused),
        _ => Failure::ForGood("CUPTI cannot collect them in one pass on this GPU; use ncu".into()),
    })?;
    for metric in named {
        let name = metric.to_string_lossy().into_owned();
        let reason = match api.plan(chip, [&plan.metrics[..], &[metric]].concat()) {
            Ok(larger) => {
                api.discard(std::mem::replace(&mut plan, larger));
                continue;
            }
            Err(Unplanned::Refused(refused)) => return Err(explain(site, refused)),
            Err(Unplanned::UnknownMetric) => "this GPU has no metric of that name; \
                `ncu --query-metrics-mode all` lists them"
                .to_owned(),
            Err(Unplanned::Passes(passes)) => format!(
                "with the others it needs {passes} passes, and no kernel is run twice; use ncu for it"
            ),
        };
        site.process
            .notice(&format!("the metric {name:?} is refused: {reason}"));
    }
    Ok(plan)
}
