//! Times a tiny kernel to completion through the driver, cudarc and anywarp, side by side, and fails if
//! anywarp misses a target on a GPU.
//!
//!     cargo bench --bench launch_cost

use std::cell::Cell;
use std::error::Error;
use std::ffi::c_void;
use std::process::ExitCode;
use std::ptr;
use std::time::Instant;

use anywarp::{Block, Buffer, Device, Grid, Queue, Recorder, Shape, Update};
use anywarp_driver::Driver;
use anywarp_sys::driver::*;
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const LAUNCHES: usize = 1000;
const WARM_UP: usize = 5;
const ROUNDS: usize = 101;
const THREADS: u32 = 32;

/// `values[threadIdx.x] += by`
const PTX: &str = "
.version 8.0
.target sm_75
.address_size 64
.visible .entry bump(.param .u64 values, .param .u32 by) {
    .reg .b32 %thread, %by, %value;
    .reg .b64 %address;
    ld.param.u64 %address, [values];
    ld.param.u32 %by, [by];
    cvta.to.global.u64 %address, %address;
    mov.u32 %thread, %tid.x;
    mad.wide.u32 %address, %thread, 4, %address;
    ld.global.u32 %value, [%address];
    add.u32 %value, %value, %by;
    st.global.u32 [%address], %value;
    ret;
}";

/// One way to do `LAUNCHES` launches and wait for them, with the speed that it must reach against raw ones.
struct Route<'a> {
    name: &'static str,
    target: Option<f64>,
    run: Box<dyn FnMut() -> Result + 'a>,
    microseconds: Vec<f64>,
}

fn route<'a>(name: &'static str, target: Option<f64>, run: impl FnMut() -> Result + 'a) -> Route<'a> {
    Route { name, target, run: Box::new(run), microseconds: Vec::new() }
}

/// The same work through the driver alone.
struct Raw {
    driver: Driver,
    function: CUfunction,
    stream: CUstream,
    values: CUdeviceptr,
}

impl Raw {
    /// Calls `with` on the parameters of a launch on one of the chains.
    fn parameters<T>(
        &self,
        chain: usize,
        mut by: u32,
        with: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> T,
    ) -> T {
        let mut values = self.values + chain as u64 * u64::from(THREADS) * 4;
        let mut arguments: [*mut c_void; 2] = [(&raw mut values).cast(), (&raw mut by).cast()];
        let mut node = CUDA_KERNEL_NODE_PARAMS { func: self.function, ..Default::default() };
        (node.gridDimX, node.gridDimY, node.gridDimZ) = (1, 1, 1);
        (node.blockDimX, node.blockDimY, node.blockDimZ) = (THREADS, 1, 1);
        node.kernelParams = arguments.as_mut_ptr();
        with(&node)
    }

    fn launches(&self) -> Result {
        let mut config = CUlaunchConfig { hStream: self.stream, ..Default::default() };
        (config.gridDimX, config.gridDimY, config.gridDimZ) = (1, 1, 1);
        (config.blockDimX, config.blockDimY, config.blockDimZ) = (THREADS, 1, 1);
        // SAFETY: the handles live, and the arguments are the kernel's.
        Ok(self.parameters(0, 1, |node| unsafe {
            for _ in 0..LAUNCHES {
                self.driver.cuLaunchKernelEx(&config, self.function, node.kernelParams, ptr::null_mut())?;
            }
            self.driver.cuStreamSynchronize(self.stream)
        })?)
    }

    /// Builds a graph by hand, and returns what replays it.
    fn graph(&self, chains: usize, changing: bool) -> Result<impl FnMut() -> Result> {
        let (mut graph, mut executable, mut by) = (ptr::null_mut(), ptr::null_mut(), 1);
        let mut nodes: Vec<CUgraphNode> = Vec::new();
        // SAFETY: the handles live, and the other pointers are to locals.
        unsafe {
            self.driver.cuGraphCreate(&raw mut graph, 0)?;
            for index in 0..LAUNCHES {
                let (mut node, before) = (ptr::null_mut(), index.checked_sub(chains).map(|it| nodes[it]));
                let (list, count) = before.as_ref().map_or((ptr::null(), 0), |it| (ptr::from_ref(it), 1));
                self.parameters(index % chains, by, |it| {
                    self.driver.cuGraphAddKernelNode_v2(&raw mut node, graph, list, count, it)
                })?;
                nodes.push(node);
            }
            self.driver.cuGraphInstantiateWithFlags(&raw mut executable, graph, 0)?;
        }
        // SAFETY: the graph is never destroyed.
        Ok(move || unsafe {
            if changing {
                by += 1;
                self.parameters(by as usize % 2, by, |it| {
                    nodes.iter().try_for_each(|node| {
                        self.driver.cuGraphExecKernelNodeSetParams_v2(executable, *node, it)
                    })
                })?;
            }
            self.driver.cuGraphLaunch(executable, self.stream)?;
            Ok(self.driver.cuStreamSynchronize(self.stream)?)
        })
    }
}

fn main() -> Result<ExitCode> {
    let driver = Driver::load().map_err(|error| format!("{error}: this needs a GPU, or `anywarp run`"))?;
    let device = Device::new()?;
    // SAFETY: the kernel writes a number for each thread, and every view below has that many.
    let bump = unsafe { device.load(PTX)?.kernel::<(&mut Buffer<u32>, u32)>("bump") }?;
    let (stream, shape) = (device.stream()?, Shape::new(Grid::blocks(1), Block::threads(THREADS)));
    let width = THREADS as usize;
    let [raw_values, mut direct, mut chain, mut changed, mut chains] =
        [(); 5].map(|()| device.zeros::<u32>(8 * width).expect("the device has a few bytes"));
    let raw = Raw {
        driver,
        function: bump.as_raw().cast(),
        stream: stream.as_raw().cast(),
        values: raw_values.as_raw(),
    };

    let context = CudaContext::new(device.ordinal() as usize)?;
    let their_stream = context.new_stream()?;
    let their_bump = context.load_module(cudarc::nvrtc::Ptx::from_src(PTX))?.load_function("bump")?;
    let mut their_values = their_stream.alloc_zeros::<u32>(width)?;
    let their_shape = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (THREADS, 1, 1), shared_mem_bytes: 0 };

    let sequence = |queue: &Recorder, values: &mut Buffer<u32>, lane: &dyn Fn(usize) -> usize, by: u32| {
        (0..LAUNCHES).try_for_each(|index| {
            let start = lane(index) * width;
            queue.launch(&bump, shape, (values.slice_mut(start..start + width)?, by))
        })
    };
    let one_chain = device.record(|queue| sequence(queue, &mut chain, &|_| 0, 1))?;
    let eight_chains = device.record(|queue| sequence(queue, &mut chains, &|index| index % 8, 1))?;
    let mut changing = device.record(|queue| sequence(queue, &mut changed, &|_| 0, 0))?;
    let replay = |graph: &anywarp::Graph| Ok(stream.replay(graph).and_then(|()| stream.synchronize())?);
    let by = Cell::new(0);

    let mut routes = [
        route("cuLaunchKernelEx", None, || raw.launches()),
        route("anywarp, checked launches", Some(1.0 / 1.03), || {
            (0..LAUNCHES).try_for_each(|_| stream.launch(&bump, shape, (&mut direct, 1)))?;
            Ok(stream.synchronize()?)
        }),
        route("cudarc", None, || {
            for _ in 0..LAUNCHES {
                // SAFETY: the arguments are the kernel's.
                unsafe {
                    their_stream
                        .launch_builder(&their_bump)
                        .arg(&mut their_values)
                        .arg(&1u32)
                        .launch(their_shape)
                }?;
            }
            Ok(their_stream.synchronize()?)
        }),
        route("anywarp, 1 chain replayed", Some(3.5), || replay(&one_chain)),
        route("  the same built by hand", None, raw.graph(1, false)?),
        route("anywarp, every argument changed", Some(2.3), || {
            by.set(by.get() + 1);
            let update = changing
                .update(|queue| sequence(queue, &mut changed, &|_| by.get() as usize % 2, by.get()))?;
            assert_eq!(update, Update::Patched(LAUNCHES));
            replay(&changing)
        }),
        route("  the same built by hand", None, raw.graph(1, true)?),
        route("anywarp, 8 chains as one sequence", Some(12.0), || replay(&eight_chains)),
        route("  the same built by hand", None, raw.graph(8, false)?),
    ];
    // The routes take turns in a changing order, so that drift and what ran just before affect all alike.
    let mut random = fastrand::Rng::with_seed(1);
    let mut order: Vec<usize> = (0..routes.len()).collect();
    for round in 0..WARM_UP + ROUNDS {
        random.shuffle(&mut order);
        for index in &order {
            let (route, start) = (&mut routes[*index], Instant::now());
            (route.run)()?;
            route
                .microseconds
                .extend((round >= WARM_UP).then(|| start.elapsed().as_secs_f64() * 1e6 / LAUNCHES as f64));
        }
    }
    println!("{device}: {LAUNCHES} launches to completion, median of {ROUNDS} rounds");
    let met = report(&mut routes);
    drop(routes);

    let (rounds, launches) = ((WARM_UP + ROUNDS) as u32, LAUNCHES as u32);
    assert_eq!([direct.to_vec()?[0], chain.to_vec()?[0]], [rounds * launches; 2]);
    assert_eq!(chains.to_vec()?, vec![rounds * launches / 8; 8 * width]);
    assert_eq!(changed.to_vec()?.iter().step_by(width).sum::<u32>(), rounds * (rounds + 1) / 2 * launches);
    Ok(if met || device.is_cpu() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Prints the table, and says whether every target was met.
fn report(routes: &mut [Route]) -> bool {
    routes.iter_mut().for_each(|route| route.microseconds.sort_by(f64::total_cmp));
    let median = |route: &Route| route.microseconds[ROUNDS / 2];
    let mut met = true;
    println!("{:<36}{:>10}{:>12}{:>13}  target speed", "", "us/launch", "time / raw", "speed / raw");
    for route in &*routes {
        let speed = median(&routes[0]) / median(route);
        let verdict = route.target.map_or(String::new(), |target| {
            met &= speed >= target;
            format!("{target:.2} {}", if speed >= target { "met" } else { "MISSED" })
        });
        println!("{:<36}{:>10.3}{:>12.3}{speed:>13.2}  {verdict}", route.name, median(route), 1.0 / speed);
    }
    met
}
