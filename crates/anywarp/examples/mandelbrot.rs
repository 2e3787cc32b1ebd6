//! Renders part of the Mandelbrot set with a CUDA kernel, on a GPU if there is one and on the CPU otherwise.
//!
//!     cargo run --example mandelbrot [-- FILE.png]

use std::error::Error;
use std::fs::File;
use std::io::BufWriter;
use std::time::Instant;

use anywarp::{Block, Buffer, Device, Grid, Queue, Shape};

const WIDTH: u32 = 1280;
const HEIGHT: u32 = 800;

fn main() -> Result<(), Box<dyn Error>> {
    render(&std::env::args().nth(1).unwrap_or_else(|| "mandelbrot.png".into()))
}

fn render(path: &str) -> Result<(), Box<dyn Error>> {
    let device = Device::new()?;
    let module = device.load(include_str!("mandelbrot.ptx"))?;
    // SAFETY: the kernel writes `width * height` pixels, and the picture below has that many.
    let mandelbrot =
        unsafe { module.kernel::<(&mut Buffer<[u8; 3]>, u32, u32, f32, f32, f32)>("mandelbrot") }?;

    let mut picture = device.zeros::<[u8; 3]>((WIDTH * HEIGHT) as usize)?;
    let block = Block::threads((32, 8));
    let shape = Shape::new(Grid::covering((WIDTH, HEIGHT), block), block);
    let (stream, start) = (device.stream()?, Instant::now());
    stream.launch(&mandelbrot, shape, (&mut picture, WIDTH, HEIGHT, -0.7453, 0.1127, 0.012))?;
    let pixels = picture.to_vec()?;
    println!("{} threads ran on {device} in {:.1?}", WIDTH * HEIGHT, start.elapsed());

    let file = File::create(path).map_err(|error| format!("cannot write {path}: {error}"))?;
    let mut encoder = png::Encoder::new(BufWriter::new(file), WIDTH, HEIGHT);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.as_flattened())?;
    writer.finish()?;
    println!("wrote {path}");
    Ok(())
}

#[test]
fn the_picture_is_dark_inside_the_set_and_coloured_outside() {
    let file = tempfile::NamedTempFile::new().unwrap();
    render(file.path().to_str().unwrap()).unwrap();
    let mut pixels = vec![0; (WIDTH * HEIGHT * 3) as usize];
    png::Decoder::new(std::io::BufReader::new(file)).read_info().unwrap().next_frame(&mut pixels).unwrap();
    let pixel = |column: u32, row: u32| &pixels[(row * WIDTH + column) as usize * 3..][..3];
    assert_eq!(pixel(1270, 790), [2, 2, 7]);
    assert!(matches!(pixel(760, 520), [0..80, _, 150..=255]), "{:?} is not blue", pixel(760, 520));
}
