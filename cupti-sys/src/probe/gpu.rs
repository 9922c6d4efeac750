//! The driver calls that the cases are made of.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Failure, Tally};
use crate::loader::functions;
use crate::{Handle, driver};

/// A kernel of one thread adds 1 to the counter that it is given.
const PROBE: &CStr = c".version 7.8
.target sm_52
.address_size 64
.visible .entry launchtrace_probe(.param .u64 counter, .param .u64 unused) {
    .reg .u64 %at;
    ld.param.u64 %at, [counter];
    red.add.u64 [%at], 1;
    ret;
}
";

/// This one also keeps its loop going until the counter is a multiple of [`TURNS`].
const TURN: &CStr = c".version 8.3
.target sm_52
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
.visible .entry launchtrace_turn(.param .u64 counter, .param .u64 condition) {
    .reg .u64 %at, %count, %handle;
    .reg .u32 %left;
    ld.param.u64 %at, [counter];
    ld.param.u64 %handle, [condition];
    atom.add.u64 %count, [%at], 1;
    add.u64 %count, %count, 1;
    rem.u64 %count, %count, 10;
    cvt.u32.u64 %left, %count;
    {
        .param .b64 first;
        .param .b32 second;
        st.param.b64 [first], %handle;
        st.param.b32 [second], %left;
        call.uni cudaGraphSetConditional, (first, second);
    }
    ret;
}
";
const TURNS: u32 = 10;

const NON_BLOCKING: u32 = 1;
const ASSIGN_DEFAULT: u32 = 1;
const WHILE: u64 = 1;

functions! {
    pub struct Api {
        required {
            init = "cuInit"(u32);
            error_name = "cuGetErrorName"(u32, *mut *const c_char);
            retain_context = "cuDevicePrimaryCtxRetain"(*mut Handle, i32);
            set_context = "cuCtxSetCurrent"(Handle);
            load_module = "cuModuleLoadData"(*mut Handle, *const c_char);
            function = "cuModuleGetFunction"(*mut Handle, Handle, *const c_char);
            launch = "cuLaunchKernel"(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut *mut c_void, *mut c_void);
            synchronize = "cuCtxSynchronize"();
            new_stream = "cuStreamCreate"(*mut Handle, u32);
            synchronize_stream = "cuStreamSynchronize"(Handle);
            allocate = "cuMemAlloc_v2"(*mut usize, usize);
            free = "cuMemFree_v2"(usize);
            fill = "cuMemsetD8Async"(usize, u8, usize, Handle);
            read_back = "cuMemcpyDtoHAsync_v2"(*mut u64, usize, usize, Handle);
            new_graph = "cuGraphCreate"(*mut Handle, u32);
            end_capture = "cuStreamEndCapture"(Handle, *mut Handle);
            instantiate = "cuGraphInstantiateWithFlags"(*mut Handle, Handle, u64);
            launch_graph = "cuGraphLaunch"(Handle, Handle);
        }
        optional {
            begin_capture = "cuStreamBeginCaptureToGraph"(Handle, Handle, *const Handle, *const c_void, usize, u32);
            add_node = "cuGraphAddNode_v2"(*mut Handle, Handle, *const Handle, *const c_void, usize, *mut [u64; 32]);
            new_condition = "cuGraphConditionalHandleCreate"(*mut u64, Handle, Handle, u32, u32);
            update = "cuGraphExecUpdate_v2"(Handle, Handle, *mut [u64; 3]);
        }
    }
}

pub struct Gpu {
    api: Api,
    context: Handle,
    kernel: Handle,
    counter: usize,
    pub stream: Handle,
    waits: AtomicU64,
}

pub type Done<T = ()> = Result<T, Failure>;

/// Calls the driver, and names the step if that fails.
macro_rules! call {
    ($gpu:expr, $name:ident?($($argument:expr),*)) => {
        call!($gpu, $name, $gpu.api.$name.ok_or(Failure::Unsupported)?, $($argument),*)
    };
    ($gpu:expr, $name:ident($($argument:expr),*)) => {
        call!($gpu, $name, $gpu.api.$name, $($argument),*)
    };
    ($gpu:expr, $name:ident, $function:expr, $($argument:expr),*) => {{
        let function = $function;
        // SAFETY: each call in this file gets live pointers, and handles that the driver has made.
        $gpu.check(stringify!($name), unsafe { function($($argument),*) })?
    }};
}

impl Gpu {
    pub fn open() -> Done<Self> {
        // SAFETY: this is the driver.
        let api = unsafe { Api::load(Path::new(driver::LIBRARY)) };
        let api = api.map_err(|error| Failure::Failed(error.to_string()))?;
        let mut gpu = Gpu {
            api,
            context: 0,
            kernel: 0,
            counter: 0,
            stream: 0,
            waits: 0.into(),
        };
        let (mut context, mut counter) = (0, 0);
        call!(gpu, init(0));
        call!(gpu, retain_context(&mut context, 0));
        gpu.context = context;
        gpu.stream = gpu.enter()?;
        gpu.kernel = gpu.load(PROBE, c"launchtrace_probe")?;
        call!(gpu, allocate(&mut counter, 8));
        call!(gpu, fill(counter, 0, 8, gpu.stream));
        gpu.counter = counter;
        gpu.wait(gpu.stream)?;
        Ok(gpu)
    }

    fn check(&self, step: &str, result: u32) -> Done {
        let mut name = c"an unknown error".as_ptr();
        if result == 0 {
            return Ok(());
        }
        // SAFETY: the driver's names of errors are static, and it gives one whenever it succeeds.
        let name = unsafe {
            ((self.api.error_name)(result, &mut name) == 0).then(|| CStr::from_ptr(name))
        };
        let name = name.map_or(format!("error {result}"), |name| {
            name.to_string_lossy().into_owned()
        });
        Err(Failure::Failed(format!("the step `{step}` gave {name}")))
    }

    fn waited(&self) {
        self.waits.fetch_add(1, Ordering::Relaxed);
    }

    /// Makes the context this thread's, and gives a new stream.
    pub fn enter(&self) -> Done<Handle> {
        let mut stream = 0;
        call!(self, set_context(self.context));
        call!(self, new_stream(&mut stream, NON_BLOCKING));
        Ok(stream)
    }

    fn load(&self, code: &CStr, name: &CStr) -> Done<Handle> {
        let (mut module, mut kernel) = (0, 0);
        call!(self, load_module(&mut module, code.as_ptr()));
        self.waited();
        call!(self, function(&mut kernel, module, name.as_ptr()));
        Ok(kernel)
    }

    fn launch_with(&self, kernel: Handle, stream: Handle, mut arguments: [u64; 2]) -> Done {
        let mut places = arguments
            .each_mut()
            .map(|argument| std::ptr::from_mut(argument).cast());
        call!(
            self,
            launch(
                kernel,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                stream,
                places.as_mut_ptr(),
                null_mut()
            )
        );
        Ok(())
    }

    pub fn launch(&self, stream: Handle, times: u32) -> Done {
        (0..times).try_for_each(|_| self.launch_with(self.kernel, stream, [self.counter as u64, 0]))
    }

    pub fn wait(&self, stream: Handle) -> Done {
        call!(self, synchronize_stream(stream));
        self.waited();
        Ok(())
    }

    pub fn wait_for_all(&self) -> Done {
        call!(self, synchronize());
        self.waited();
        Ok(())
    }

    pub fn allocate_and_free(&self) -> Done {
        let mut memory = 0;
        call!(self, allocate(&mut memory, 1 << 20));
        call!(self, free(memory));
        self.waited();
        Ok(())
    }

    /// Reads the counter into pageable memory, which holds the host until the copy is done.
    pub fn count(&self) -> Done<u64> {
        let mut count = 0;
        call!(self, read_back(&mut count, self.counter, 8, self.stream));
        self.waited();
        Ok(count)
    }

    pub fn tally(&self) -> Done<Tally> {
        self.wait_for_all()?;
        Ok(Tally {
            kernels: self.count()?,
            waits: self.waits.load(Ordering::Relaxed),
        })
    }

    fn capture_into(&self, mut graph: Handle, work: impl FnOnce() -> Done) -> Done {
        call!(
            self,
            begin_capture?(
                self.stream,
                graph,
                null(),
                null(),
                0,
                driver::CAPTURE_RELAXED
            )
        );
        work()?;
        call!(self, end_capture(self.stream, &mut graph));
        Ok(())
    }

    /// A graph of so many kernels, and of these children.
    pub fn graph(&self, kernels: u32, children: &[Handle]) -> Done<Handle> {
        let mut graph = 0;
        call!(self, new_graph(&mut graph, 0));
        self.capture_into(graph, || self.launch(self.stream, kernels))?;
        for &child in children {
            self.add_node(graph, driver::NODE_CHILD, &[child as u64])?;
        }
        Ok(graph)
    }

    /// Adds a node whose own parameters are these words, and gives them as the driver has left them.
    fn add_node(&self, graph: Handle, kind: u32, words: &[u64]) -> Done<Vec<u64>> {
        let mut node = [0; 32];
        node[0] = kind.into();
        node[2..][..words.len()].copy_from_slice(words);
        call!(self, add_node?(&mut 0, graph, null(), null(), 0, &mut node));
        Ok(node[2..].to_vec())
    }

    /// A graph of one loop, whose kernel decides when it ends.
    pub fn looping_graph(&self) -> Done<Handle> {
        let (mut graph, mut condition) = (0, 0);
        call!(self, new_graph(&mut graph, 0));
        call!(
            self,
            new_condition?(&mut condition, graph, self.context, TURNS, ASSIGN_DEFAULT)
        );
        let kernel = self.load(TURN, c"launchtrace_turn")?;
        let one_body = WHILE | 1 << 32;
        let filled = self.add_node(
            graph,
            driver::NODE_CONDITIONAL,
            &[condition, one_body, 0, self.context as u64],
        )?;
        // SAFETY: the driver has put the address of the node's list of bodies in the third word.
        let body = unsafe { *(filled[2] as *const Handle) };
        self.capture_into(body, || {
            self.launch_with(kernel, self.stream, [self.counter as u64, condition])
        })?;
        Ok(graph)
    }

    pub fn instantiate(&self, graph: Handle) -> Done<Handle> {
        let mut exec = 0;
        call!(self, instantiate(&mut exec, graph, 0));
        Ok(exec)
    }

    pub fn update(&self, exec: Handle, graph: Handle) -> Done {
        call!(self, update?(exec, graph, &mut [0; 3]));
        Ok(())
    }

    pub fn replay(&self, exec: Handle, times: u32) -> Done {
        for _ in 0..times {
            call!(self, launch_graph(exec, self.stream));
        }
        Ok(())
    }
}
