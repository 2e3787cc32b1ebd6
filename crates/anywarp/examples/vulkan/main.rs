//! Draws a pond in one Vulkan buffer, with one command buffer: a compute shader raises ripples, a CUDA kernel
//! lights them, and the shader darkens the corners.
//!
//!     anywarp run -- cargo run --features vulkan --example vulkan [FILE.png]
//!
//! On an NVIDIA GPU it needs no `anywarp run`.

mod setup;

use std::fs::File;
use std::io::BufWriter;

use anywarp::vulkan::{Device, Ptr, PtrMut};
use anywarp::{Block, Grid, Shape};
use ash::vk;

use self::setup::{Result, Vulkan};

const WIDTH: u32 = 960;
const HEIGHT: u32 = 600;
const PIXELS: usize = (WIDTH * HEIGHT) as usize;

fn main() -> Result<()> {
    let path = std::env::args().nth(1).unwrap_or_else(|| "pond.png".into());
    let vulkan = Vulkan::new(8 * PIXELS, include_bytes!("pond.spv"))?;
    draw(&vulkan)?;

    let file = File::create(&path).map_err(|error| format!("cannot write {path}: {error}"))?;
    let mut encoder = png::Encoder::new(BufWriter::new(file), WIDTH, HEIGHT);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&vulkan.contents()[4 * PIXELS..])?;
    writer.finish()?;
    println!("wrote {path}");
    Ok(())
}

fn draw(vulkan: &Vulkan) -> Result<()> {
    let Vulkan { device, commands, layout, .. } = vulkan;
    // SAFETY: everything made here is dropped on return, before the device.
    let cuda = unsafe { Device::new(&vulkan.instance, vulkan.physical, device) }?;
    let module = cuda.load(include_str!("shade.ptx"))?;
    let shade = module.kernel::<(Ptr<i32>, PtrMut<[u8; 4]>, i32, i32)>("shade")?;
    println!("drawing on {} through {}", vulkan.name, cuda.extension().to_string_lossy());

    let (heights, pixels) = (Ptr::new(vulkan.address), PtrMut::new(vulkan.address).skip(PIXELS as u64));
    let block = Block::threads((16, 16));
    let shape = Shape::new(Grid::covering((WIDTH, HEIGHT), block), block);
    // SAFETY: the shader and the kernel keep to the buffer's two halves, and the queue is idle before this returns.
    unsafe {
        let shader = |pass: u32| {
            let job = [WIDTH, HEIGHT, pass];
            device.cmd_push_constants(
                *commands,
                *layout,
                vk::ShaderStageFlags::COMPUTE,
                0,
                bytemuck::bytes_of(&job),
            );
            device.cmd_dispatch(*commands, WIDTH.div_ceil(16), HEIGHT.div_ceil(8), 1);
        };
        let barrier = |before: vk::PipelineStageFlags| {
            let (read, write) = (vk::AccessFlags::MEMORY_READ, vk::AccessFlags::MEMORY_WRITE);
            let memory = [vk::MemoryBarrier::default().src_access_mask(write).dst_access_mask(read | write)];
            let after = vk::PipelineStageFlags::ALL_COMMANDS;
            device.cmd_pipeline_barrier(*commands, after, before, Default::default(), &memory, &[], &[]);
        };

        device.begin_command_buffer(*commands, &vk::CommandBufferBeginInfo::default())?;
        device.cmd_bind_pipeline(*commands, vk::PipelineBindPoint::COMPUTE, vulkan.pipeline);
        device.cmd_bind_descriptor_sets(
            *commands,
            vk::PipelineBindPoint::COMPUTE,
            *layout,
            0,
            &[vulkan.set],
            &[],
        );
        shader(0);
        barrier(vk::PipelineStageFlags::ALL_COMMANDS);
        shade.record(*commands, shape, (heights, pixels, WIDTH as i32, HEIGHT as i32))?;
        barrier(vk::PipelineStageFlags::ALL_COMMANDS);
        shader(1);
        barrier(vk::PipelineStageFlags::HOST);
        device.end_command_buffer(*commands)?;

        let submission = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(commands));
        device.queue_submit(vulkan.queue, &[submission], vk::Fence::null())?;
        Ok(device.queue_wait_idle(vulkan.queue)?)
    }
}
